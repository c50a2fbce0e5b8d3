#include "runtime/core/socket.hpp"

#include <hwloc.h>

#include "runtime/core/starpu_api.hpp"

namespace starmeans {

int current_socket() {
  hwloc_topology* const topology = starpu_get_hwloc_topology();
  hwloc_bitmap_s* const cores = hwloc_bitmap_alloc();
  hwloc_get_cpubind(topology, cores, HWLOC_CPUBIND_THREAD);
  hwloc_obj* cover = hwloc_get_obj_covering_cpuset(topology, cores);
  hwloc_bitmap_free(cores);
  while (cover != nullptr && cover->type != HWLOC_OBJ_PACKAGE) cover = cover->parent;
  // StarPU may have left out the sockets that it cannot use, which changes hwloc's own numbers.
  return cover == nullptr ? -1 : static_cast<int>(cover->os_index);
}

}  // namespace starmeans
