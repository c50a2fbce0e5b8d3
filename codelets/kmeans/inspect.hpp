#pragma once

#include <cmath>
#include <cstdint>

#include "codelets/kmeans/rows.hpp"
#include "codelets/operands.hpp"

namespace starmeans::kmeans {

/// The range of the bits that some numbers use. Both members only grow, and zeros mean no numbers.
struct Magnitudes {
  /// The bits of the largest magnitude. NaN is larger than any.
  std::uint64_t largest = 0;
  /// The negated bits of a positive double no larger than the lowest set bit of any number.
  std::uint64_t finest = 0;

  STARMEANS_SHARED void merge(const Magnitudes& other) {
    largest = other.largest > largest ? other.largest : largest;
    finest = other.finest > finest ? other.finest : finest;
  }

  STARMEANS_SHARED void add(double value) {
    const double magnitude = std::fabs(value);
    const auto bits = bits_as<std::uint64_t>(magnitude);
    const double lowest_bit = magnitude - bits_as<double>(bits & (bits - 1));
    merge({bits, -bits_as<std::uint64_t>(lowest_bit)});
  }

  [[nodiscard]] bool in_range() const { return bits_as<double>(largest) <= largest_magnitude; }
};

/// Finds the range of a batch's values, which validates them and sizes the sums.
struct Inspect {
  static constexpr auto name = "kmeans_inspect";
  using Operands = std::tuple<RowShape, Read<std::byte>, Read<double>, Write<Magnitudes>>;

  static Cost cost(RowShape shape, auto...) { return shape.cost(shape.columns + 8); }
  static void cpu(RowShape shape, std::span<const std::byte> rows, std::span<const double> divisors,
                  std::span<Magnitudes> found);
  static void cuda(Gpu gpu, RowShape shape, std::span<const std::byte> rows,
                   std::span<const double> divisors, std::span<Magnitudes> found);
};

/// Finds the divisors that give the rows unit length.
struct FindDivisors {
  static constexpr auto name = "kmeans_divisors";
  using Operands = std::tuple<RowShape, Read<std::byte>, Write<double>>;

  static Cost cost(RowShape shape, auto...) { return shape.cost(shape.columns + 8); }
  static void cpu(RowShape shape, std::span<const std::byte> rows, std::span<double> divisors);
  static void cuda(Gpu gpu, RowShape shape, std::span<const std::byte> rows,
                   std::span<double> divisors);
};

}  // namespace starmeans::kmeans
