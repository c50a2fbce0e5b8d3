#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "runtime/gemm/bands.hpp"

namespace starmeans::gemm {

/// Freivalds' check of a product, in a wider type, for the cost of reading each matrix once.
template <class T>
class Checker {
 public:
  /// Collective, and before the product overwrites C.
  Checker(Runtime& runtime, const Bands& bands, const Product<T>& own);

  /// Collective, once C is the result.
  [[nodiscard]] Check compare() const;

 private:
  /// Its range also holds the square of any T.
  using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;

  /// A row's product with a vector, and a measure of the terms.
  struct Entry {
    Wide value = 0;
    Wide size = 0;
  };

  /// Collective. Leaves out the columns of B that are not finite, which would spoil every row.
  void skip_columns(Matrix<const T> b, bool in_bands);

  /// For a part of B or C: each row's product with the signs, and its norm. Collective if the rows
  /// are to be `joined` with the other ranks' columns.
  [[nodiscard]] std::vector<Entry> times_signs(Matrix<const T> part, Range columns,
                                               bool joined = true) const;
  /// Collective. Adds up the ranks' lists, which are equally long.
  [[nodiscard]] std::vector<Entry> sum_over_ranks(const std::vector<Entry>& own) const;

  Runtime& runtime_;
  Shape shape_;
  Matrix<const T> c_;
  Range c_columns_;
  std::vector<std::int8_t> signs_;  ///< 0 for a column that is skipped.
  std::vector<Entry> expected_;
  Wide underflow_ = 0;  ///< Adds to the size of every row.
  Wide overflow_ = 0;   ///< The size from which a row may be infinite.
};

}  // namespace starmeans::gemm
