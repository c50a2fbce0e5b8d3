#pragma once

#include <cstdint>
#include <memory>

#include "runtime/core/placement.hpp"
#include "runtime/core/ranks.hpp"

namespace starmeans {

/// Collective. Finds this rank's share of its host. While this exists, the calling thread is bound
/// to the share's cores, so the memory that it touches is theirs.
class Seat {
 public:
  Seat(const Ranks& ranks, bool with_gpus);
  ~Seat();
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;

  [[nodiscard]] const Share& share() const { return share_; }

 private:
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_;
  CpuSet original_;
  Share share_;
};

/// The same in every process, whichever number CUDA gives the device there.
std::uint64_t gpu_identity(int device);

}  // namespace starmeans
