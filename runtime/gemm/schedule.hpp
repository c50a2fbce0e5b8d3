#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "runtime/gemm/bands.hpp"

/// Which rank multiplies what, and when. These are pure functions.
namespace starmeans::gemm {

/// In how many *turns* the ranks go through their boxes, one *piece* at a time.
struct Pace {
  std::size_t turns = 1;
  /// A turn takes a panel of the inner dimension, and C stays. Or else it takes some rows of A and
  /// C, and B stays.
  bool by_panels = false;

  [[nodiscard]] bool stays(Role role) const { return role == (by_panels ? of_c : of_b); }
  /// How many pieces of a matrix a rank buffers, if they arrive `ahead` turns before their use.
  [[nodiscard]] std::size_t slots(Role role, std::size_t ahead = 1) const {
    return stays(role) ? 1 : std::min(turns, 2 * ahead);
  }
};

/// A rank's *box* is the rows of A that its row of the grid passed, by the columns of B that its
/// column passed, over its layer's part of the inner dimension. Columns are numbered anew here, so
/// that those of a box lie together.
class Schedule {
 public:
  Schedule(const Bands& bands, Grid grid);

  [[nodiscard]] Grid grid() const { return grid_; }
  [[nodiscard]] int ranks() const { return static_cast<int>(held_.size()); }

  /// What a rank passed.
  [[nodiscard]] const Area& held(Role role, int rank) const { return held_[rank][role]; }
  /// What it multiplies in one turn, and by default in all. The first piece is the largest.
  [[nodiscard]] Area used(Role role, int rank, Pace pace = {}, std::size_t piece = 0) const;
  /// The same, but empty if it works in place in what it passed.
  [[nodiscard]] Area buffered(Role role, int rank, Pace pace = {}, std::size_t piece = 0) const;
  [[nodiscard]] Shape largest_product(int rank, Pace pace) const;

  /// Where its own rows of A begin, if bands are even. It is the same in all layers.
  [[nodiscard]] std::size_t first_own_piece(int rank, Pace pace) const;

  [[nodiscard]] std::size_t elements_between_ranks() const;
  /// Of all ranks together.
  [[nodiscard]] std::size_t elements_in_buffers(Pace pace) const;

  /// The pace that suits GPUs, or that which takes little memory and suits a rank's `cores`.
  [[nodiscard]] Pace pace(bool for_gpus, std::size_t cores) const;

 private:
  [[nodiscard]] int row_of(int rank) const { return rank / grid_.layers / grid_.columns; }
  [[nodiscard]] int column_of(int rank) const { return rank / grid_.layers % grid_.columns; }

  Grid grid_;
  std::vector<Areas> held_;
  std::vector<Areas> boxes_;
};

/// On the grid that moves the fewest elements. For GPUs of one host, buffers count too.
Schedule plan_schedule(const Bands& bands, bool for_gpus_of_one_host = false);

/// The cut that moves fewer, for a caller who can pass either.
Cut plan_cut(Shape shape, std::size_t ranks);

}  // namespace starmeans::gemm
