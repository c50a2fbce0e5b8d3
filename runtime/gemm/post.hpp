#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/collective/collective.hpp"
#include "runtime/collective/window.hpp"
#include "runtime/gemm/bands.hpp"
#include "runtime/gemm/core_graph.hpp"

namespace starmeans::gemm {

/// Carries blocks of one matrix between ranks that no window joins, in the background.
template <class T>
class Post {
 public:
  Post(Runtime& runtime, const collective::Window& window) : runtime_(runtime), window_(window) {}

  /// Collective. Rank r has `sources[r]`, and gets what the others have of `targets[r]`. `own`
  /// holds this rank's source, and is packed by `cores` before this returns.
  void start(const std::vector<Area>& sources, const std::vector<Area>& targets,
             Matrix<const T> own, CoreGraph<T>& cores);

  void wait();

  /// What came from a rank, until the next start.
  [[nodiscard]] Matrix<const T> arrived_from(int rank) const { return arrivals_[rank]; }

 private:
  Runtime& runtime_;
  const collective::Window& window_;
  HostArray<T> outbox_;
  HostArray<T> inbox_;
  std::vector<Matrix<const T>> arrivals_;
  std::uint64_t planned_ = 0;  ///< The fingerprint of the collective, which most turns use again.
  std::optional<collective::Collective> collective_;
};

}  // namespace starmeans::gemm
