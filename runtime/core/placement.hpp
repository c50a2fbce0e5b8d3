#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

struct hwloc_topology;

/// How the ranks of a host divide it. Nothing here asks the system, so it runs on any topology.
namespace starmeans {

/// Hardware threads, by the system's numbers.
using CpuSet = std::bitset<2048>;

struct GpuSite {
  std::uint64_t address = 0;  ///< On the PCI bus, so that neighbours sort together.
  CpuSet near;
};

/// What the launcher gave one rank.
struct Claim {
  CpuSet allowed;
  std::uint64_t gpu_set = 0;  ///< Equal for ranks that see the same GPUs.
};

struct Share {
  CpuSet cpus;
  std::vector<unsigned> cores;         ///< One thread of each, by hwloc's logical index.
  std::vector<unsigned> memory_nodes;  ///< The NUMA nodes of those cores.
  std::vector<int> gpus;               ///< All that the rank sees, starting with its own.
  std::size_t own_gpus = 0;
  bool crowded = false;  ///< Another rank has one of the cores too.
};

/// The share of `claims[rank]`, which sees `gpus`. Ranks with the same cores, or the same GPUs,
/// take equal runs of them. Cores, GPUs and ranks are all put in the topology's order, so that a
/// rank's GPUs are those beside its cores.
Share share_of(hwloc_topology* topology, std::span<const Claim> claims, std::size_t rank,
               std::span<const GpuSite> gpus);

}  // namespace starmeans
