#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "codelets/matrix.hpp"

namespace starmeans::kmeans {

/// Matrices whose rows count as joined in order, and stay where they are.
class JoinedRows {
 public:
  JoinedRows() = default;
  JoinedRows(MatrixView only) : JoinedRows(std::span(&only, 1)) {}

  /// Throws InputError if there are none, or if they differ in element type or row length.
  explicit JoinedRows(std::span<const MatrixView> matrices);

  [[nodiscard]] std::size_t row_bytes() const { return columns * size_of(dtype); }
  [[nodiscard]] std::size_t bytes() const { return rows * row_bytes(); }

  /// The rising numbers of the rows before which a stretch of memory ends. The last is `rows`.
  [[nodiscard]] std::span<const std::size_t> ends() const { return ends_; }

  /// Up to `count` rows, to the end of the stretch that holds `first_row`.
  [[nodiscard]] MatrixView slice(std::size_t first_row, std::size_t count) const;

  void copy_row(std::size_t row, double* out) const { slice(row, 1).copy_row(0, out); }

  /// The memory of all rows, as ranges that do not overlap.
  [[nodiscard]] std::vector<std::span<const std::byte>> memory() const;

  Dtype dtype = Dtype::float32;
  std::size_t rows = 0;
  std::size_t columns = 0;

 private:
  std::vector<MatrixView> stretches_;
  std::vector<std::size_t> ends_;
};

}  // namespace starmeans::kmeans
