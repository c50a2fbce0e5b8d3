#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include "codelets/parts.hpp"

namespace starmeans::gemm {

struct Range {
  std::size_t first = 0;
  std::size_t count = 0;

  [[nodiscard]] std::size_t end() const { return first + count; }
};

/// One of `parts` even parts of `count` things.
inline Range even_part(std::size_t count, std::size_t parts, std::size_t index) {
  const std::size_t first = start_of_part(count, parts, index);
  return {first, start_of_part(count, parts, index + 1) - first};
}

/// One of the parts of `size` things each into which `count` things fall. It may be short or empty.
inline Range sized_part(std::size_t count, std::size_t size, std::size_t index) {
  const std::size_t first = std::min(count, index * size);
  return {first, std::min(size, count - first)};
}

/// The most elements from one line of a matrix to the next; a GPU copies no wider block.
inline constexpr std::size_t max_stride = (std::size_t{1} << 28) - 1;

enum class Order : std::uint8_t { row_major, column_major };

/// A matrix in someone else's memory. Its *lines* are its rows or its columns, as `order` says.
template <class T>
struct Matrix {
  T* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
  Order order = Order::row_major;
  std::size_t stride = 0;  ///< Elements from one line to the next; 0 if they have no gap.

  [[nodiscard]] bool by_rows() const { return order == Order::row_major; }
  [[nodiscard]] std::size_t lines() const { return by_rows() ? rows : columns; }
  [[nodiscard]] std::size_t line_length() const { return by_rows() ? columns : rows; }
  [[nodiscard]] std::size_t pitch() const { return stride > 0 ? stride : line_length(); }
  [[nodiscard]] std::size_t size() const { return rows * columns; }
  [[nodiscard]] bool has_gaps() const { return extent().size() != size(); }

  /// From the first element to the last.
  [[nodiscard]] std::span<T> extent() const {
    return {data, size() == 0 ? 0 : (lines() - 1) * pitch() + line_length()};
  }

  T& operator()(std::size_t row, std::size_t column) const {
    return data[by_rows() ? row * pitch() + column : column * pitch() + row];
  }

  /// The same memory, read as the transpose.
  [[nodiscard]] Matrix transposed() const {
    return {data, columns, rows, by_rows() ? Order::column_major : Order::row_major, stride};
  }

  [[nodiscard]] Matrix block(Range of_rows, Range of_columns) const {
    const bool empty = of_rows.count == 0 || of_columns.count == 0;
    return {empty ? nullptr : &(*this)(of_rows.first, of_columns.first), of_rows.count,
            of_columns.count, order, pitch()};
  }
  [[nodiscard]] Matrix row_band(Range range) const { return block(range, {0, columns}); }
  [[nodiscard]] Matrix column_band(Range range) const { return block({0, rows}, range); }
  [[nodiscard]] Matrix line_band(Range range) const {
    return by_rows() ? row_band(range) : column_band(range);
  }

  /// A matrix of this shape and order at `address`, with no gaps.
  template <class Element>
  [[nodiscard]] Matrix<Element> packed_at(Element* address) const {
    return {address, rows, columns, order};
  }

  template <std::same_as<const T> Constant>
  operator Matrix<Constant>() const {
    return {data, rows, columns, order, stride};
  }
};

/// A is m x k, B is k x n and C is m x n.
struct Shape {
  std::size_t m = 0;
  std::size_t n = 0;
  std::size_t k = 0;

  [[nodiscard]] bool empty() const { return m == 0 || n == 0 || k == 0; }
  [[nodiscard]] double flops() const { return 2.0 * double(m) * double(n) * double(k); }
};

/// C = alpha A B + beta C. If beta is 0, C is not read.
template <class T>
struct Product {
  T alpha = 1;
  Matrix<const T> a;
  Matrix<const T> b;
  T beta = 0;
  Matrix<T> c;

  [[nodiscard]] Shape shape() const { return {c.rows, c.columns, a.columns}; }

  [[nodiscard]] Product transposed() const {
    return {alpha, b.transposed(), a.transposed(), beta, c.transposed()};
  }

  [[nodiscard]] Product part(Range rows, Range columns, Range inner) const {
    return {alpha, a.block(rows, inner), b.block(inner, columns), beta, c.block(rows, columns)};
  }
};

}  // namespace starmeans::gemm
