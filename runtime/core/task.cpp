#include "runtime/core/task.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/starpu_api.hpp"
#include "runtime/core/step_clock.hpp"

namespace starmeans {
namespace {

starpu_data_access_mode mode_of(Access access) {
  switch (access) {
    case Access::read:
      return STARPU_R;
    case Access::write:
      return STARPU_W;
    case Access::commute:
      return static_cast<starpu_data_access_mode>(STARPU_RW | STARPU_COMMUTE);
    case Access::scratch:
      return STARPU_SCRATCH;
    case Access::modify:
      break;
  }
  return STARPU_RW;
}

/// StarPU frees these with the task.
template <class T>
T* task_array(std::size_t count) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
  return static_cast<T*>(std::calloc(count + 1, sizeof(T)));
}

}  // namespace

struct Task::Body {
  std::vector<Step> steps;
  std::size_t buffers = 0;
  Place place;
  double start = 0;
  std::optional<double> expected_seconds{};
  std::optional<StepClock> clock{};

  static Body& of(const starpu_task* task) { return *static_cast<Body*>(task->cl_arg); }

  static Work work_of(const Step& step) {
    const Cost& cost = step.size.cost;
    const std::array drivers = {step.size.arrays, cost.bytes, cost.flops, cost.variant};
    return {step.name, cost, starpu_hash_crc32c_be_n(drivers.data(), sizeof drivers, 0)};
  }

  [[nodiscard]] WorkerKind kind() const { return place.is_gpu() ? gpu_worker : cpu_worker; }

  static void execute(void** interfaces, void* argument);
  static void finish(void* argument);
  static double expected_microseconds(starpu_task* task, starpu_perfmodel_arch*, unsigned);
  static std::uint32_t footprint(starpu_task* task);
  static starpu_codelet& codelet_for(const std::string& name, const std::vector<int>& nodes);
};

void Task::Body::execute(void** interfaces, void* argument) {
  Body& body = *static_cast<Body*>(argument);
  Machine& shared = machine();
  idle_polls() = 0;
  body.start = shared.clock.seconds();
  ++(body.place.is_gpu() ? shared.cuda_tasks : shared.cpu_tasks);
  if (shared.failed) return;
  try {
    if (Machine::interrupted) throw Error("interrupted");
    std::vector<void*> buffers(body.buffers);
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): StarPU keeps addresses as integers.
      buffers[index] = reinterpret_cast<void*>(STARPU_VECTOR_GET_PTR(interfaces[index]));
    }
    Gpu own_gpu;
#if STARMEANS_CUDA
    if (body.place.is_gpu()) {
      own_gpu = shared.gpu(body.place.gpu).properties;
      own_gpu.stream = starpu_cuda_get_local_stream();
    }
#endif
    const Gpu* const gpu = body.place.is_gpu() ? &own_gpu : nullptr;
    if (shared.models.measures()) body.clock.emplace().mark(gpu);
    for (const Step& step : body.steps) {
      step.code(gpu, buffers);
      if (body.clock) body.clock->mark(gpu);
    }
  } catch (...) {
    const std::scoped_lock lock(shared.failure_mutex);
    if (!shared.failed.exchange(true)) shared.failure = std::current_exception();
  }
}

/// Runs on the task's worker once its kernels have ended, and before whatever waits for it.
void Task::Body::finish(void* argument) {
  const std::unique_ptr<Body> body(static_cast<Body*>(argument));
  machine().count_task(starpu_worker_get_id(), body->start);
  for (std::size_t index = 0; body->clock && index < body->clock->steps(); ++index) {
    if (body->steps[index].name == nullptr) continue;
    machine().models.record(work_of(body->steps[index]), body->kind(), body->clock->seconds(index));
  }
}

/// The task's place, not the worker that StarPU asks about, decides which code runs.
double Task::Body::expected_microseconds(starpu_task* task, starpu_perfmodel_arch*, unsigned) {
  Body& body = of(task);
  if (!body.expected_seconds) {
    double seconds = 1e-6;  // To StarPU, 0 means unknown.
    for (const Step& step : body.steps) {
      if (step.name != nullptr) seconds += machine().models.predict(work_of(step), body.kind());
    }
    body.expected_seconds = seconds;
  }
  return *body.expected_seconds * 1e6;
}

std::uint32_t Task::Body::footprint(starpu_task* task) {
  std::uint32_t hash = 0;
  for (const Step& step : of(task).steps) {
    hash = starpu_hash_crc32c_be(work_of(step).footprint, hash);
  }
  return hash;
}

/// StarPU keeps the memory nodes of the operands in the codelet, so each choice gets its own.
starpu_codelet& Task::Body::codelet_for(const std::string& name, const std::vector<int>& nodes) {
  struct Kind {
    starpu_codelet codelet;
    starpu_perfmodel model;
  };
  static std::map<std::pair<std::string, std::vector<int>>, Kind> kinds;
  const auto [entry, is_new] = kinds.try_emplace({name, nodes});
  auto& [codelet, model] = entry->second;
  if (is_new) {
    starpu_codelet_init(&codelet);
    codelet.name = model.symbol = entry->first.first.c_str();
    codelet.cpu_funcs[0] = execute;
    codelet.cuda_funcs[0] = execute;
    codelet.cuda_flags[0] = STARPU_CUDA_ASYNC;
    codelet.nbuffers = STARPU_VARIABLE_NBUFFERS;
    codelet.specific_nodes = 1;
    codelet.dyn_nodes = const_cast<int*>(entry->first.second.data());
    codelet.model = &model;
    model.type = STARPU_PER_ARCH;
    model.arch_cost_function = expected_microseconds;
    model.footprint = footprint;
  }
  return codelet;
}

void Task::misplaced(const char* operation) {
  throw Error(fmt::format("{} has no code for the worker that it was given", operation));
}

std::size_t Task::use(Handle& data, Access access) {
  // StarPU 1.4 gives wrong data to a task that names a handle twice, so the modes are merged.
  const auto found = std::ranges::find(uses_, &data, &Use::data);
  if (found == uses_.end()) {
    uses_.push_back({&data, access});
    return uses_.size() - 1;
  }
  if (found->access != access && found->access != Access::write) found->access = Access::modify;
  return static_cast<std::size_t>(found - uses_.begin());
}

void Task::add_step(const char* name, Size size, Code code) {
  if (!name_.ends_with(name)) name_.append(name_.empty() ? "" : "+").append(name);
  steps_.push_back({name, size, std::move(code)});
}

Task& Task::expect_share(double share) {
  // Four steps to a halving keep the footprints few.
  const double steps = std::clamp(std::round(-4 * std::log2(share)), 0.0, 40.0);
  std::uint64_t& flops = steps_.back().size.cost.flops;
  if (steps > 0)
    flops = static_cast<std::uint64_t>(static_cast<double>(flops) * std::exp2(-steps / 4));
  return *this;
}

void Task::declare_write(Place place, Handle& data) {
  Task task(place);
  task.use(data, Access::modify);
  task.name_ = "declare_write";
  task.call([] {}).submit();
}

Task& Task::call(std::function<void()> work) {
  steps_.push_back({nullptr, {}, [work = std::move(work)](const Gpu*, Buffers) { work(); }});
  return *this;
}

void Task::prefetch(Handle& data) const {
  if (!place_.is_gpu() || data.empty() || data.left_on_host()) return;
  starpu_data_prefetch_on_node(data.registered(), machine().gpu(place_.gpu).memory_node, 1);
}

void Task::run_on_caller() {
  const Task task = std::exchange(*this, Task(place_));
  std::vector<void*> buffers;
  buffers.reserve(task.uses_.size());
  for (const Use& use : task.uses_) buffers.push_back(use.data->for_caller());
  for (const Step& step : task.steps_) step.code(nullptr, buffers);
}

void Task::submit() {
  if (steps_.empty()) return;
  if (machine().on_caller) return run_on_caller();
  // With no CPU worker, host code runs on the thread that drives the first GPU.
  const bool borrows_gpu = !place_.is_gpu() && machine().cpu_workers == 0;

  starpu_task* const task = starpu_task_create();
  task->nbuffers = static_cast<int>(uses_.size());
  task->dyn_handles = task_array<starpu_data_handle_t>(uses_.size());
  task->dyn_modes = task_array<starpu_data_access_mode>(uses_.size());
  std::vector<int> nodes;
  for (std::size_t index = 0; index < uses_.size(); ++index) {
    Handle& data = *uses_[index].data;
    Access access = uses_[index].access;
    // StarPU puts scratch space on the worker's own node.
    if (borrows_gpu && access == Access::scratch) access = Access::write;
    std::tie(task->dyn_handles[index], access) = data.for_task(place_.gpu, access);
    task->dyn_modes[index] = mode_of(access);
    nodes.push_back(borrows_gpu || data.left_on_host() ? STARPU_SPECIFIC_NODE_CPU
                                                       : STARPU_SPECIFIC_NODE_LOCAL);
  }
  task->cl = &Body::codelet_for(name_.empty() ? "call" : name_, nodes);
  for (const Step& step : steps_) task->flops += static_cast<double>(step.size.cost.flops);
  task->cl_arg = task->epilogue_callback_arg = new Body{std::move(steps_), uses_.size(), place_};
  task->epilogue_callback_func = Body::finish;
  if (place_.is_gpu() || borrows_gpu) {
    task->execute_on_a_specific_worker = 1;
    GpuWorker& gpu = machine().gpus[std::max(place_.gpu, 0)];
    task->workerid = static_cast<unsigned>(gpu.worker);
    task->workerorder = ++gpu.submitted_tasks;
  } else {
    task->where = STARPU_CPU;
  }
  *this = Task(place_);
  if (const int status = starpu_task_submit(task); status != 0) {
    throw Error(fmt::format("StarPU refused a task (error {})", status));
  }
}

}  // namespace starmeans
