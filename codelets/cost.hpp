#pragma once

#include <cstdint>

namespace starmeans {

/// What drives the time of one call of an operation. By default that is the size of its arrays. An
/// operation that computes more than it reads, or uses only part of its arrays, says so in a static
/// function `cost`. It gets each value operand and each array's element count, in order:
///
///     static Cost cost(Shape shape, auto...) { return {.flops = 2 * shape.m * shape.n * shape.k};
///     }
struct Cost {
  std::uint64_t bytes = 0;  ///< 0 stands for all of its arrays.
  std::uint64_t flops = 0;
  std::uint64_t variant = 0;  ///< Tells apart calls of one size that take different times.
};

}  // namespace starmeans
