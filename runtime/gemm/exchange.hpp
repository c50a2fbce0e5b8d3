#pragma once

#include <cstddef>

#include "runtime/collective/description.hpp"
#include "runtime/gemm/bands.hpp"

namespace starmeans::gemm {

/// Who sends what when, in a grid of ranks. A rank multiplies the bands of A of its row of the grid
/// by the bands of B of its column. Those of B come first, and stay. Those of A pass in *pieces*,
/// one for each *turn*, and the turn's blocks of C then go to the ranks that own their columns.
///
/// Each collective reads its buffer 0 and writes its buffer 1, which hold matrices without gaps.
class Exchange {
 public:
  Exchange(const Bands& bands, Grid grid, collective::Scalar scalar);

  [[nodiscard]] const Band& band(int row, int column) const;
  [[nodiscard]] std::size_t turns() const { return turns_; }
  [[nodiscard]] std::size_t most_piece_rows() const { return piece_rows_; }

  /// The column of the grid whose ranks own a piece.
  [[nodiscard]] int sender_of(std::size_t piece) const;
  /// The rows of A and C that a piece has in a row of the grid.
  [[nodiscard]] Range rows_of(std::size_t piece, int row) const;
  /// A rank begins with a piece of its own, so that it need not wait for one.
  [[nodiscard]] static std::size_t piece_in(std::size_t turn, int column);

  /// What the ranks above `row` add up to, but for the one in `own_row`: their columns of B, or the
  /// rows of their piece. It places a rank's part among those of the others.
  [[nodiscard]] std::size_t columns_above(int row, int column, int own_row) const;
  [[nodiscard]] std::size_t rows_above(int row, std::size_t piece, int own_row) const;

  [[nodiscard]] collective::Description bands_of_b() const;
  [[nodiscard]] collective::Description piece_of_a(std::size_t piece) const;
  [[nodiscard]] collective::Description blocks_of_c(std::size_t turn) const;

 private:
  [[nodiscard]] int rank_at(int row, int column) const { return row * grid_.columns + column; }
  [[nodiscard]] collective::Description blank() const;

  const Bands& bands_;
  Grid grid_;
  collective::Scalar scalar_;
  std::size_t piece_rows_;
  std::size_t turns_;
};

}  // namespace starmeans::gemm
