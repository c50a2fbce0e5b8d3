#pragma once

#include <array>
#include <cstddef>

#include "runtime/gemm/schedule.hpp"

namespace starmeans::gemm {

/// Where a rank's window has the areas that the rank does not use in place. The turns take the
/// *slots* of a matrix in rotation, and these lie alike on all ranks.
class Buffers {
 public:
  /// A and B arrive `ahead` turns before their use. With 2, a turn's products may still run in the
  /// next, which only cores can do, and only with panels.
  Buffers(const Schedule& schedule, Pace pace, std::size_t ahead);

  [[nodiscard]] Pace pace() const { return pace_; }
  [[nodiscard]] std::size_t ahead() const { return ahead_; }
  /// The elements of the window.
  [[nodiscard]] std::size_t size() const { return starts_.back(); }
  /// Those of one slot of each matrix.
  [[nodiscard]] std::size_t size_of_turn() const;

  template <class T>
  [[nodiscard]] Matrix<T> slot(Role role, const Area& area, std::size_t turn, T* window) const {
    Matrix<T> matrix = area.packed_at(window + starts_[role] + turn % slots(role) * rooms_[role]);
    matrix.stride = stride_for(matrix.line_length());
    return matrix;
  }

 private:
  static std::size_t stride_for(std::size_t length);
  [[nodiscard]] std::size_t slots(Role role) const { return pace_.slots(role, ahead_); }

  Pace pace_;
  std::size_t ahead_;
  std::array<std::size_t, 3> rooms_{};
  std::array<std::size_t, 4> starts_{};
};

/// What the ranks have to work with. All plan by the same figures.
struct Means {
  bool uses_gpus;          ///< Any rank does.
  std::size_t cores;       ///< The most.
  std::size_t free_bytes;  ///< The fewest.
};

/// Collective.
Means gather_means(Runtime& runtime, const Parameters& parameters);

/// Those of the fastest pace that fits. If none does it throws InputError, for buffers take their
/// pages only as they fill, when a lack of them would kill the process.
Buffers plan_buffers(const Ranks& ranks, const Schedule& schedule, const Means& means,
                     std::size_t element_bytes);

}  // namespace starmeans::gemm
