#include "runtime/core/seat.hpp"

#include <hwloc.h>
#include <unistd.h>
#if STARMEANS_CUDA
#include <hwloc/cudart.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>

#include "runtime/core/error.hpp"

namespace starmeans {
namespace {

class Bitmap {
 public:
  explicit Bitmap(const CpuSet& cpus = {}) {
    for (unsigned cpu = 0; cpu < cpus.size(); ++cpu) {
      if (cpus[cpu]) hwloc_bitmap_set(get(), cpu);
    }
  }

  [[nodiscard]] hwloc_bitmap_t get() const { return bitmap_.get(); }

  [[nodiscard]] CpuSet cpus() const {
    CpuSet cpus;
    for (unsigned cpu = 0; cpu < cpus.size(); ++cpu)
      cpus[cpu] = hwloc_bitmap_isset(get(), cpu) != 0;
    return cpus;
  }

 private:
  std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> bitmap_{hwloc_bitmap_alloc(),
                                                                    hwloc_bitmap_free};
};

void bind_thread(hwloc_topology_t topology, const CpuSet& cpus) {
  hwloc_set_cpubind(topology, Bitmap(cpus).get(), HWLOC_CPUBIND_THREAD);
}

hwloc_topology_t load_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) == 0) {
    if (hwloc_topology_load(topology) == 0) return topology;
    hwloc_topology_destroy(topology);
  }
  throw Error("hwloc could not read this machine's topology");
}

/// Unasked, Open MPI binds each rank to one core or socket, and may leave the others idle.
bool bound_by_default(hwloc_topology_t topology, const Bitmap& binding) {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  constexpr std::array requests = {"OMPI_MCA_hwloc_base_binding_policy",
                                   "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list",
                                   "OMPI_MCA_orte_rankfile", "OMPI_MCA_rmaps_base_cpus_per_rank"};
  if (!is_set("OMPI_MCA_orte_bound_at_launch") || std::ranges::any_of(requests, is_set)) {
    return false;
  }
  const char* const mapping = std::getenv("OMPI_MCA_rmaps_base_mapping_policy");
  if (mapping != nullptr && !std::string_view(mapping).ends_with("node")) return false;
  return std::ranges::any_of(
      std::array{HWLOC_OBJ_CORE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_PACKAGE},
      [&](hwloc_obj_type_t type) {
        const hwloc_obj* const part =
            hwloc_get_next_obj_covering_cpuset_by_type(topology, binding.get(), type, nullptr);
        return part != nullptr && hwloc_bitmap_isequal(part->cpuset, binding.get()) != 0;
      });
}

#if STARMEANS_CUDA

/// Where a GPU sits matters only to ranks that divide a host.
std::vector<GpuSite> find_gpu_sites(hwloc_topology_t topology, bool locate) {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return {};
  std::vector<GpuSite> sites(count);
  for (int device = 0; locate && device < count; ++device) {
    int domain = 0;
    int bus = 0;
    int slot = 0;
    hwloc_cudart_get_device_pci_ids(topology, device, &domain, &bus, &slot);
    const Bitmap near;
    hwloc_cudart_get_device_cpuset(topology, device, near.get());
    sites[device] = {(std::uint64_t{static_cast<unsigned>(domain)} << 16) + bus * 256 + slot,
                     near.cpus()};
  }
  return sites;
}

#else

std::vector<GpuSite> find_gpu_sites(hwloc_topology_t /*topology*/, bool /*locate*/) { return {}; }

#endif

}  // namespace

std::uint64_t gpu_identity([[maybe_unused]] int device) {
#if STARMEANS_CUDA
  cudaDeviceProp properties{};
  cudaGetDeviceProperties(&properties, device);
  return std::hash<std::string_view>{}({properties.uuid.bytes, sizeof properties.uuid.bytes});
#else
  return 0;
#endif
}

Seat::Seat(const Ranks& ranks, bool with_gpus)
    : topology_(load_topology(), hwloc_topology_destroy) {
  hwloc_topology* const topology = topology_.get();
  const Bitmap binding;
  hwloc_get_cpubind(topology, binding.get(), HWLOC_CPUBIND_THREAD);
  original_ = binding.cpus();
  // Ranks outside the communicator take no part in dividing the host, and keep their cores.
  const char* const launched_here = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (launched_here != nullptr && launched_here == std::to_string(ranks.host_size()) &&
      bound_by_default(topology, binding)) {
    hwloc_get_proc_cpubind(topology, getppid(), binding.get(), HWLOC_CPUBIND_PROCESS);
  }

  const bool divided = ranks.host_size() > 1;
  const std::vector<GpuSite> gpus =
      with_gpus ? find_gpu_sites(topology, divided) : std::vector<GpuSite>();
  struct Entry {
    int host;
    Claim claim;
  };
  Entry mine{ranks.host(), {.allowed = binding.cpus() | original_}};
  for (std::size_t device = 0; divided && device < gpus.size(); ++device) {
    mine.claim.gpu_set += gpu_identity(static_cast<int>(device));
  }
  std::vector<Claim> claims;
  for (const Entry& entry : ranks.gather(mine)) {
    if (entry.host == mine.host) claims.push_back(entry.claim);
  }
  share_ = share_of(topology, claims, ranks.host_rank(), gpus);
  if (share_.cpus != original_) bind_thread(topology, share_.cpus);
}

Seat::~Seat() {
  if (share_.cpus != original_) bind_thread(topology_.get(), original_);
}

}  // namespace starmeans
