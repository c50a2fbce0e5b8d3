#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/gemm/gemm.hpp"

namespace starmeans::test {

using gemm::Matrix;
using gemm::Order;
using gemm::Shape;

/// A matrix with its memory. A gap after each line holds `guard`.
template <class T>
struct Owned {
  static constexpr T guard = 12345;

  Owned(std::size_t rows, std::size_t columns, Order order = Order::row_major, std::size_t gap = 0);

  [[nodiscard]] Matrix<T> view();
  [[nodiscard]] bool gaps_are_intact();

  /// Standard normal values.
  void randomize(std::uint64_t seed);
  /// Multiplies each row by 2^x, for x uniform in [-range, range], and likewise each column.
  void scale(double row_range, double column_range, std::uint64_t seed);
  void make_positive();

  Matrix<T> layout;
  std::vector<T> values;
};

struct Orders {
  Order a = Order::row_major;
  Order b = Order::row_major;
  Order c = Order::row_major;
  std::size_t gap = 0;
};

/// All eight, of which some have gaps.
std::vector<Orders> all_orders();

/// Every rank holds all three matrices, and passes its bands of them.
template <class T>
struct Operands {
  explicit Operands(Shape shape, Orders orders = {});

  /// With even bands or slabs, unless `rows`, `columns` or `slab` are set.
  gemm::Result multiply(const gemm::Parameters& parameters = {});

  /// Multiplies, and compares this rank's band with a reference in a wider type. The tolerance is
  /// the worst case of k + 2 roundings. The rest of C must be unchanged.
  testing::AssertionResult matches_reference(const gemm::Parameters& parameters = {});

  Owned<T> a;
  Owned<T> b;
  Owned<T> c;
  gemm::Range rows;
  gemm::Range columns;
  gemm::Range slab;
  gemm::Result result;
  /// If set, it makes the product in place of the library's call.
  std::function<void(const gemm::Product<T>&)> maker;
};

/// The root mean square and the largest of the errors of some entries of C = A B, each relative to
/// the sum of the magnitudes of its terms.
struct Errors {
  double typical = 0;
  double worst = 0;
};

Errors sampled_errors(Operands<float>& operands);

}  // namespace starmeans::test
