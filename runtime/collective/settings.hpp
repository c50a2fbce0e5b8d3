#pragma once

#include <cstdint>
#include <vector>

#include "runtime/core/place.hpp"

namespace starmeans::collective {

/// How data crosses one level: StarPU-MPI messages, a host's shared memory, or CUDA IPC.
enum class Transport : std::uint8_t { messages, shared, ipc };

/// How a collective runs. What is left empty or 0 follows from the machine and the message size.
struct Settings {
  /// Where the buffers are: in host memory, or on one of this rank's GPUs.
  Place place = Place::cores();
  /// Into how many parts each level splits a group of ranks, outermost first, as in {nodes,
  /// sockets, ranks}. The parts are as even as they can be.
  std::vector<int> hierarchy = {};
  /// One for each level, or one for all.
  std::vector<Transport> transports = {};
  /// Over how many of its ranks an outer group splits what leaves it.
  int stripe = 0;
  /// Into how many runs the outer groups are cut. The runs form a chain, and each is a tree: 1 is a
  /// tree, and the number of groups a ring.
  int ring = 0;
  /// Into how many chunks the longest primitive is cut.
  int pipeline = 0;
};

}  // namespace starmeans::collective
