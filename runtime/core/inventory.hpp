#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/core/model_folder.hpp"
#include "runtime/core/placement.hpp"
#include "runtime/core/runtime.hpp"

/// What this rank has, and what it has done since the Runtime started. Nothing here is collective.
namespace starmeans {

struct WorkerActivity {
  std::string name;  ///< As in "CPU 3" or "CUDA 0".
  bool is_gpu = false;
  std::uint64_t tasks = 0;
  double busy_seconds = 0;
};

/// Copies that StarPU has made from one memory node to another.
struct LinkActivity {
  std::string from;  ///< As in "NUMA 0" or "CUDA 0".
  std::string to;
  std::uint64_t bytes = 0;
  std::uint64_t transfers = 0;
};

std::vector<WorkerActivity> worker_activity(const Runtime& runtime);
std::vector<LinkActivity> link_activity(const Runtime& runtime);

struct GpuSetup {
  int device = 0;  ///< CUDA's number in this process.
  std::string name;
  int ranks = 1;  ///< That use it.
};

struct Setup {
  Share share;
  std::vector<GpuSetup> gpus;
  std::string scheduler;
  ModelFolder model_folder;
  bool cuda_aware_mpi = false;
};

Setup setup_of(const Runtime& runtime);

/// This rank's equal part of the memory that its host can give.
std::size_t host_budget(const Ranks& ranks);

/// The most bytes that this process has had in memory.
std::size_t peak_host_memory();

/// While this exists, the Runtime reports no GPUs, so that jobs run on the cores.
class CoresOnly {
 public:
  explicit CoresOnly(Runtime& runtime);
  ~CoresOnly();
  CoresOnly(const CoresOnly&) = delete;
  CoresOnly& operator=(const CoresOnly&) = delete;
};

}  // namespace starmeans
