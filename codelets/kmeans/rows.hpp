#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "codelets/cost.hpp"
#include "codelets/kmeans/distance.hpp"
#include "codelets/matrix.hpp"

namespace starmeans::kmeans {

/// What the bytes of a batch hold. Operations take it with the bytes and, for cosine, a divisor
/// for each row.
struct RowShape {
  Dtype dtype = Dtype::float32;
  std::uint32_t count = 0;
  std::uint32_t columns = 0;

  /// Of reading every row, with a label or so beside it.
  [[nodiscard]] constexpr Cost cost(std::uint64_t flops_per_row) const {
    return {count * (columns * size_of(dtype) + 8), count * flops_per_row};
  }
};

/// A row as the contract sees it: in float64 and, for cosine, of unit length.
template <class T>
struct Row {
  const T* elements;
  double divisor = 1;

  STARMEANS_SHARED double widen(T element) const {
    return divisor == 1 ? value_of(element) : divided(value_of(element), divisor);
  }

  STARMEANS_SHARED double operator[](std::size_t column) const { return widen(elements[column]); }
};

template <class T>
struct Rows {
  using Element = T;

  const T* elements;
  const double* divisors;
  std::uint32_t count;
  std::uint32_t columns;

  STARMEANS_SHARED Row<T> operator[](std::size_t row) const {
    return {elements + row * columns, divisors != nullptr ? divisors[row] : 1};
  }
};

/// Calls `function` with the batch as Rows of its element type.
template <class Function>
void with_rows(RowShape shape, std::span<const std::byte> bytes, std::span<const double> divisors,
               Function&& function) {
  with_element_type(shape.dtype, [&]<class T>(std::type_identity<T>) {
    function(Rows<T>{reinterpret_cast<const T*>(bytes.data()), divisors.data(), shape.count,
                     shape.columns});
  });
}

/// Reads a batch's rows on a CPU, whatever their type, so that the loops over them exist once.
class WideRows {
 public:
  WideRows(RowShape shape, std::span<const std::byte> bytes, std::span<const double> divisors)
      : shape_(shape), bytes_(bytes), divisors_(divisors) {}

  [[nodiscard]] std::size_t count() const { return shape_.count; }
  [[nodiscard]] std::size_t columns() const { return shape_.columns; }

  /// Writes `rows` whole rows to `out`.
  void copy(std::size_t first, std::size_t rows, double* out) const;

  /// Asks the cache for the start of a row that will soon be copied.
  void prefetch(std::size_t row) const;

 private:
  RowShape shape_;
  std::span<const std::byte> bytes_;
  std::span<const double> divisors_;
};

}  // namespace starmeans::kmeans
