#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <vector>

#include "codelets/operands.hpp"
#include "runtime/core/inventory.hpp"
#include "runtime/core/models.hpp"
#include "runtime/core/stopwatch.hpp"

namespace starmeans {

struct GpuWorker {
  int worker = 0;
  int device = 0;
  unsigned memory_node = 0;
  Gpu properties;
  unsigned submitted_tasks = 0;
  int sharers = 1;                 ///< Ranks that use the device.
  std::size_t withheld_bytes = 0;  ///< Counted as used by StarPU, but left to the other ranks.
};

/// Only its worker writes it.
struct alignas(64) WorkerLoad {
  std::atomic<std::uint64_t> tasks = 0;
  std::atomic<double> busy_seconds = 0;
  double last_end = 0;
};

/// What the parts of runtime/core share while a Runtime exists. StarPU is one per process too.
struct Machine {
  int cpu_workers = 0;
  std::vector<GpuWorker> gpus;
  std::atomic<std::uint64_t> cpu_tasks = 0;
  std::atomic<std::uint64_t> cuda_tasks = 0;
  std::int64_t next_tag = 0;

  Share share;
  bool crowded = false;  ///< Workers have to share cores.
  bool hides_gpus = false;
  bool on_caller = false;  ///< See OnCaller.
  ModelFolder model_folder;
  Models models;

  Stopwatch clock;
  std::vector<WorkerLoad> loads;
  std::vector<LinkActivity> links;

  /// Once set, tasks skip their work, so that the graph drains without touching garbage.
  std::atomic<bool> failed = false;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  static inline std::atomic<bool> interrupted = false;

  [[nodiscard]] const GpuWorker& gpu(int index) const {
    return gpus[static_cast<std::size_t>(index)];
  }

  /// Counts a task that began at `start` on the clock, and ends now. A GPU's tasks overlap.
  void count_task(int worker, double start) {
    WorkerLoad& load = loads[static_cast<std::size_t>(worker)];
    const double end = clock.seconds();
    load.busy_seconds = load.busy_seconds + (end - std::max(start, load.last_end));
    load.last_end = end;
    ++load.tasks;
  }
};

Machine& machine();

/// Lowers StarPU's limit on each shared GPU to this rank's part of what is free. StarPU frees its
/// cached buffers only at its own limit, and would otherwise starve the other ranks for ever.
void limit_shared_gpus();

/// How often this thread has polled for work since its last task.
unsigned& idle_polls();

}  // namespace starmeans
