#include "runtime/core/placement.hpp"

#include <hwloc.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace starmeans {
namespace {

/// The usable threads of one core.
using Core = std::vector<hwloc_obj_t>;

std::vector<Core> cores_in(hwloc_topology_t topology, const CpuSet& cpus) {
  std::vector<Core> cores;
  hwloc_obj_t last = nullptr;
  for (hwloc_obj_t thread = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); thread != nullptr;
       thread = thread->next_cousin) {
    if (thread->os_index >= cpus.size() || !cpus[thread->os_index]) continue;
    hwloc_obj* const core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread);
    if (core == nullptr || core != last) cores.emplace_back();
    cores.back().push_back(thread);
    last = core;
  }
  return cores;
}

unsigned position_of(const std::vector<Core>& cores) {
  return cores.empty() ? 0 : cores.front().front()->logical_index;
}

/// The first item and the count of run `turn` among `takers`. Takers share if items are too few.
std::pair<std::size_t, std::size_t> run_of(std::size_t items, std::size_t turn,
                                           std::size_t takers) {
  const std::size_t first = turn * items / takers;
  return {first, std::min(items, std::max<std::size_t>((turn + 1) * items / takers - first, 1))};
}

std::vector<Core> cores_of(hwloc_topology_t topology, std::span<const Claim> claims,
                           std::size_t rank) {
  const CpuSet& allowed = claims[rank].allowed;
  const std::vector<Core> cores = cores_in(topology, allowed);
  const auto [first, count] =
      run_of(cores.size(), std::ranges::count(claims.first(rank), allowed, &Claim::allowed),
             std::ranges::count(claims, allowed, &Claim::allowed));
  return {cores.begin() + first, cores.begin() + first + count};
}

CpuSet cpus_of(const std::vector<Core>& cores) {
  CpuSet cpus;
  for (const Core& core : cores) {
    for (const hwloc_obj* const thread : core) cpus.set(thread->os_index);
  }
  return cpus;
}

std::vector<unsigned> memory_nodes_of(hwloc_topology_t topology, const std::vector<Core>& cores) {
  std::vector<unsigned> nodes;
  for (hwloc_obj_t node = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0); node != nullptr;
       node = node->next_cousin) {
    const auto is_local = [&](const Core& core) {
      return hwloc_bitmap_isset(node->cpuset, core.front()->os_index) != 0;
    };
    if (std::ranges::any_of(cores, is_local)) nodes.push_back(node->os_index);
  }
  return nodes;
}

}  // namespace

Share share_of(hwloc_topology* topology, std::span<const Claim> claims, std::size_t rank,
               std::span<const GpuSite> gpus) {
  const std::vector<Core> cores = cores_of(topology, claims, rank);
  Share share;
  share.cpus = cpus_of(cores);
  for (const Core& core : cores) share.cores.push_back(core.front()->logical_index);
  share.memory_nodes = memory_nodes_of(topology, cores);

  std::size_t turn = 0;
  std::size_t takers = 1;
  for (std::size_t other = 0; other < claims.size(); ++other) {
    if (other == rank) continue;
    const std::vector<Core> theirs = cores_of(topology, claims, other);
    share.crowded |= (cpus_of(theirs) & share.cpus).any();
    if (claims[other].gpu_set != claims[rank].gpu_set) continue;
    ++takers;
    if (std::pair(position_of(theirs), other) < std::pair(position_of(cores), rank)) ++turn;
  }

  share.gpus.resize(gpus.size());
  std::iota(share.gpus.begin(), share.gpus.end(), 0);
  std::ranges::sort(share.gpus, {}, [&](int gpu) {
    return std::tuple(position_of(cores_in(topology, gpus[gpu].near)), gpus[gpu].address, gpu);
  });
  const auto [first, count] = run_of(gpus.size(), turn, takers);
  std::ranges::rotate(share.gpus, share.gpus.begin() + first);
  share.own_gpus = count;
  return share;
}

}  // namespace starmeans
