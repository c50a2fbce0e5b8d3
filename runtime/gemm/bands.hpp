#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "runtime/gemm/gemm.hpp"

namespace starmeans::gemm {

/// A rectangle of a matrix, and the order in which a rank has it.
struct Area {
  Range rows;
  Range columns;
  Order order = Order::row_major;

  [[nodiscard]] std::size_t size() const { return rows.count * columns.count; }

  /// What of it lies in `other` too.
  [[nodiscard]] Area within(const Area& other) const {
    const auto common = [](Range left, Range right) {
      const std::size_t first = std::max(left.first, right.first);
      return Range{first, std::max(first, std::min(left.end(), right.end())) - first};
    };
    return {common(rows, other.rows), common(columns, other.columns), order};
  }

  template <class T>
  [[nodiscard]] Matrix<T> packed_at(T* address) const {
    return {address, rows.count, columns.count, order};
  }

  /// What lies in `other` of `matrix`, which holds this area.
  template <class T>
  [[nodiscard]] Matrix<T> part_of(Matrix<T> matrix, const Area& other) const {
    const Area part = within(other);
    return matrix.block({part.rows.first - rows.first, part.rows.count},
                        {part.columns.first - columns.first, part.columns.count});
  }
};

/// An area of each matrix.
using Areas = std::array<Area, 3>;
enum Role : std::uint8_t { of_a, of_b, of_c };

/// The whole product, as every rank knows it.
struct Bands {
  Shape shape;
  Cut cut = Cut::bands;
  std::vector<Areas> of_rank;  ///< What each passed.
};

/// Collective. Throws InputError on all ranks if the matrices or the parameters are wrong on any.
template <class T>
Bands gather_bands(const Ranks& ranks, const Product<T>& own, const Parameters& parameters);

/// What ranks pass that share a product evenly.
Bands even_bands(Shape shape, Cut cut, std::size_t ranks);

}  // namespace starmeans::gemm
