#pragma once

#include <optional>
#include <vector>

#include "codelets/gemm/matrix.hpp"
#include "runtime/io/input.hpp"
#include "runtime/io/matrix_market.hpp"

namespace starmeans::io {

/// A matrix with its memory.
template <class T>
struct Block {
  Block() = default;
  Block(std::size_t rows, std::size_t columns, gemm::Order order = gemm::Order::row_major)
      : memory(rows * columns), view{memory.data(), rows, columns, order} {}

  HostArray<T> memory;
  gemm::Matrix<T> view;
};

/// A matrix in a file of any format, or in a folder of files, from which a rank reads its block.
/// The constructor and `read` are collective.
class MatrixInput {
 public:
  /// With `transposed`, it is the transpose of what the files hold.
  MatrixInput(Runtime& runtime, const Path& path, InputOptions options, bool transposed);

  [[nodiscard]] const std::vector<Path>& files() const { return files_; }
  [[nodiscard]] std::size_t rows() const { return transposed_ ? columns_ : rows_; }
  [[nodiscard]] std::size_t columns() const { return transposed_ ? rows_ : columns_; }
  /// Whether it is stored as floating-point numbers of at most 32 bits.
  [[nodiscard]] bool is_single_precision() const;

  /// In the order that is cheapest to read. `T` is double, or float if that holds the values. The
  /// ranks' blocks are bands that follow one another and cover the matrix.
  template <class T>
  [[nodiscard]] Block<T> read(gemm::Range rows, gemm::Range columns) const;

 private:
  void open_market(const Source& source);
  template <class T>
  [[nodiscard]] Block<T> read_stored(gemm::Range rows, gemm::Range columns) const;

  Runtime& runtime_;
  bool transposed_;
  std::vector<Path> files_;
  std::optional<Input> input_;
  std::optional<MatrixMarket> market_;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
};

}  // namespace starmeans::io
