#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "runtime/core/stopwatch.hpp"

namespace starmeans::kmeans {

/// How many of the batches that would cross the link the cores take instead: as many as they can
/// finish while the link carries the rest. Both speeds are guesses at first, and then measured.
class CpuShare {
 public:
  struct Pass {
    std::size_t batches = 0;
    std::size_t clusters = 0;  ///< 0 for a pass that only measures.
    std::size_t batch_bytes = 0;
    std::size_t other_bytes = 0;  ///< Of resident batches, which cross the link in any case.
  };

  CpuShare(std::size_t batch_rows, std::size_t columns, std::size_t workers, std::size_t gpus)
      : batch_rows_(batch_rows), columns_(columns), workers_(workers), gpus_(gpus) {}

  [[nodiscard]] std::size_t of(Pass pass) const;

  /// Learns from the previous pass, which must be over, and returns the share of this one.
  std::size_t begin(Pass pass, bool cores_free);

  /// Called once the last batch is on its way to a GPU.
  void link_done();

  /// Called by a core as it ends a batch.
  void batch_done() { finished_after_ = stopwatch_.seconds(); }

 private:
  [[nodiscard]] static double link_bytes(Pass pass, std::size_t share);
  [[nodiscard]] double guessed_seconds(Pass pass, std::size_t share) const;

  std::size_t batch_rows_;
  std::size_t columns_;
  std::size_t workers_;
  std::size_t gpus_;
  double link_rate_ = 0;                  ///< The best so far, in bytes per second.
  std::array<double, 2> slowness_{1, 1};  ///< Measured over guessed, when measuring and assigning.
  Pass pass_;
  std::size_t share_ = 0;
  Stopwatch stopwatch_;
  std::atomic<double> finished_after_ = 0;
};

}  // namespace starmeans::kmeans
