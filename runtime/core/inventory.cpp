#include "runtime/core/inventory.hpp"

#include <fmt/core.h>

#include "runtime/core/host_array.hpp"
#include "runtime/core/kernel_file.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/starpu_api.hpp"

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

namespace starmeans {
namespace {

std::string node_name(int node) {
  return fmt::format("{} {}", starpu_node_get_kind(node) == STARPU_CUDA_RAM ? "CUDA" : "NUMA",
                     starpu_memory_node_get_devid(node));
}

}  // namespace

std::vector<WorkerActivity> worker_activity(const Runtime& /*runtime*/) {
  std::vector<WorkerActivity> workers;
  for (const WorkerLoad& load : machine().loads) {
    const auto worker = static_cast<int>(workers.size());
    const bool is_gpu = starpu_worker_get_type(worker) == STARPU_CUDA_WORKER;
    workers.push_back(
        {fmt::format("{} {}", is_gpu ? "CUDA" : "CPU", starpu_worker_get_devid(worker)), is_gpu,
         load.tasks, load.busy_seconds});
  }
  return workers;
}

std::vector<LinkActivity> link_activity(const Runtime& /*runtime*/) {
  std::vector<LinkActivity>& links = machine().links;
  links.resize(starpu_bus_get_count());
  for (int bus = 0; bus < starpu_bus_get_count(); ++bus) {
    // Reading StarPU's counters resets them.
    starpu_profiling_bus_info counters{};
    starpu_bus_get_profiling_info(bus, &counters);
    links[bus] = {node_name(starpu_bus_get_src(bus)), node_name(starpu_bus_get_dst(bus)),
                  links[bus].bytes + counters.transferred_bytes,
                  links[bus].transfers + counters.transfer_count};
  }
  return links;
}

Setup setup_of(const Runtime& /*runtime*/) {
  Setup setup;
  setup.share = machine().share;
  setup.scheduler = starpu_sched_ctx_get_sched_policy(0)->policy_name;
  setup.model_folder = machine().model_folder;
#if STARMEANS_CUDA
  for (const GpuWorker& gpu : machine().gpus) {
    setup.gpus.push_back(
        {gpu.device, starpu_cuda_get_device_properties(gpu.worker)->name, gpu.sharers});
  }
#endif
#ifdef MPIX_CUDA_AWARE_SUPPORT
  setup.cuda_aware_mpi = MPIX_Query_cuda_support() != 0;
#endif
  return setup;
}

std::size_t host_budget(const Ranks& ranks) {
  return available_host_memory() / static_cast<std::size_t>(ranks.host_size());
}

std::size_t peak_host_memory() {
  // getrusage would count the parent's memory from before exec.
  return read_number("/proc/self/status", "VmHWM:", 0) << 10;
}

CoresOnly::CoresOnly(Runtime& /*runtime*/) { machine().hides_gpus = true; }

CoresOnly::~CoresOnly() { machine().hides_gpus = false; }

}  // namespace starmeans
