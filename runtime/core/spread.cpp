#include "runtime/core/spread.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <latch>
#include <memory>
#include <vector>

#include "runtime/core/machine.hpp"
#include "runtime/core/poll.hpp"
#include "runtime/core/starpu_api.hpp"

namespace starmeans {
namespace {

/// A helper may start after the caller has returned. It then finds no turn left to take.
class Turns {
 public:
  Turns(std::size_t count, const std::function<void(std::size_t)>& work)
      : work_(&work), count_(count), failures_(count) {}

  void take() {
    for (std::size_t index = next_++; index < count_; index = next_++) {
      try {
        if (index < first_failure_) (*work_)(index);
      } catch (...) {
        failures_[index] = std::current_exception();
        first_failure_ = index;
      }
      if (++done_ == count_) all_done_.count_down();
    }
  }

  /// Polling would keep interrupting the worker whose core the caller shares.
  void sleep() const { all_done_.wait(); }

  void finish() {
    poll_until([&] { return done_ == count_; });
    for (const std::exception_ptr& failure : failures_) {
      if (failure) std::rethrow_exception(failure);
    }
  }

 private:
  const std::function<void(std::size_t)>* work_;
  std::size_t count_;
  std::vector<std::exception_ptr> failures_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<std::size_t> first_failure_ = count_;
  std::latch all_done_{1};
};

void help(void** /*interfaces*/, void* argument) {
  const std::unique_ptr<std::shared_ptr<Turns>> turns(
      static_cast<std::shared_ptr<Turns>*>(argument));
  idle_polls() = 0;
  ++machine().cpu_tasks;
  const double start = machine().clock.seconds();
  (*turns)->take();
  machine().count_task(starpu_worker_get_id(), start);
}

}  // namespace

void spread_over_cores(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (machine().on_caller) {
    for (std::size_t index = 0; index < count; ++index) work(index);
    return;
  }
  static starpu_codelet codelet = [] {
    starpu_codelet helper;
    starpu_codelet_init(&helper);
    helper.name = "help";
    helper.cpu_funcs[0] = help;
    return helper;
  }();
  const auto turns = std::make_shared<Turns>(count, work);
  const bool is_worker = starpu_worker_get_id() >= 0;
  // The caller has a core to itself only beside a GPU, and only if it is no worker.
  const bool own_core = !machine().gpus.empty() && !is_worker;
  const auto cores = static_cast<std::size_t>(machine().cpu_workers) + (own_core ? 1 : 0);
  // Without one it might share a busy worker's, while an idle worker spins on another.
  bool only_waits = !is_worker && !own_core && cores > 1 && count > cores;
  for (std::size_t helpers = only_waits ? 0 : 1; helpers < std::min(count, cores); ++helpers) {
    starpu_task* const task = starpu_task_create();
    task->cl = &codelet;
    task->cl_arg = new std::shared_ptr<Turns>(turns);
    if (starpu_task_submit(task) != 0) only_waits = false;
  }
  only_waits ? turns->sleep() : turns->take();
  turns->finish();
}

}  // namespace starmeans
