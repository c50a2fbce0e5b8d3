#include "runtime/core/model_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <random>

#include "runtime/core/error.hpp"
#include "runtime/core/model_folder.hpp"
#include "runtime/core/starpu_api.hpp"

namespace starmeans {
namespace {

namespace fs = std::filesystem;

constexpr double microsecond = 1e-6;

/// StarPU aborts on a file that ends early. A whole one ends with an empty line.
bool is_whole(const fs::path& path) {
  std::ifstream file(path);
  return file.seekg(-2, std::ios::end) && file.get() == '\n' && file.get() == '\n';
}

/// StarPU lists a model from its first use, and would rewrite it in place at shutdown.
struct History {
  starpu_perfmodel model{};

  History() { model.type = STARPU_HISTORY_BASED; }
  ~History() {
    if (model.is_init != 0) starpu_perfmodel_deinit(&model);
  }
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  [[nodiscard]] starpu_perfmodel_history_list* entries(starpu_perfmodel_arch* architecture) {
    const auto* const found = starpu_perfmodel_get_model_per_arch(&model, architecture, 0);
    return found != nullptr ? found->list : nullptr;
  }

  void add(starpu_perfmodel_arch* architecture, const Timing& timing) {
    starpu_task task;
    starpu_task_init(&task);
    task.tag_id = timing.footprint;
    model.footprint = [](starpu_task* of) { return static_cast<std::uint32_t>(of->tag_id); };
    model.size_base = [](starpu_task*, unsigned) { return std::size_t{0}; };
    starpu_perfmodel_update_history(&model, &task, architecture, 0, 0, 0);
    starpu_task_clean(&task);
    starpu_perfmodel_history_entry& entry = *entries(architecture)->entry;
    entry.size = static_cast<std::size_t>(timing.bytes);
    entry.flops = timing.flops;
    entry.nsample = timing.samples;
    entry.mean = timing.seconds / microsecond;
    entry.deviation = timing.deviation / microsecond;
    entry.sum = entry.mean * entry.nsample;
    entry.sum2 = (entry.mean * entry.mean + entry.deviation * entry.deviation) * entry.nsample;
  }
};

/// All cores of a host share one model, and so do all its GPUs.
class Architectures {
 public:
  Architectures() {
    // A model has room only for the architectures that StarPU knew when it was made.
    for (starpu_perfmodel_device& device : devices_) starpu_perfmodel_arch_comb_add(1, &device);
  }

  starpu_perfmodel_arch operator[](WorkerKind kind) { return {1, &devices_[kind]}; }

 private:
  std::array<starpu_perfmodel_device, 2> devices_{
      {{STARPU_CPU_WORKER, 0, 1}, {STARPU_CUDA_WORKER, 0, 1}}};
};

}  // namespace

fs::path find_model_file(const std::string& operation) {
  std::array<char, PATH_MAX> path{};
  starpu_perfmodel_get_model_path(operation.c_str(), path.data(), path.size());
  return path.data();
}

TimeModel read_model_file(const fs::path& path) {
  if (!is_whole(path)) return {};
  Architectures architectures;
  History history;
  starpu_perfmodel_load_file(path.c_str(), &history.model);
  TimeModel model;
  for (const WorkerKind kind : worker_kinds) {
    starpu_perfmodel_arch architecture = architectures[kind];
    for (const auto* link = history.entries(&architecture); link != nullptr; link = link->next) {
      const starpu_perfmodel_history_entry& entry = *link->entry;
      if (entry.nsample == 0 || !(entry.mean > 0) || !(entry.flops >= 0)) continue;
      model[kind].push_back({entry.footprint, static_cast<double>(entry.size), entry.flops,
                             entry.mean * microsecond, entry.deviation * microsecond,
                             entry.nsample});
    }
  }
  return model;
}

void write_model_file(const std::string& operation, const TimeModel& model) {
  // StarPU adds no host name to a symbol with a dot.
  const std::string draft = fmt::format("{}.draft-{:x}", operation, std::random_device{}());
  Architectures architectures;
  History history;
  history.model.symbol = draft.c_str();
  for (const WorkerKind kind : worker_kinds) {
    starpu_perfmodel_arch architecture = architectures[kind];
    for (const Timing& timing : model[kind]) history.add(&architecture, timing);
  }
  if (history.model.is_init == 0) return;
  starpu_save_history_based_model(&history.model);
  const fs::path written = history.model.path;
  const fs::path target = written.parent_path() / (operation + '.' + model_host_name());
  std::error_code error;
  const bool whole = is_whole(written);
  if (whole) fs::rename(written, target, error);
  if (whole && !error) return;
  fs::remove(written, error);
  throw Error(fmt::format("could not write the performance model {}", target.string()));
}

}  // namespace starmeans
