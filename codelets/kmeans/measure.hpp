#pragma once

#include <cstdint>

#include "codelets/exact_sum.hpp"
#include "codelets/kmeans/rows.hpp"
#include "codelets/operands.hpp"

namespace starmeans::kmeans {

/// Finds the inertia of a batch and, if given room, each row's squared distance. Without labels,
/// every row is measured against the first centroid.
struct Measure {
  static constexpr auto name = "kmeans_measure";
  using Operands = std::tuple<RowShape, Read<std::byte>, Read<double>, Read<double>,
                              Read<std::int32_t>, Read<double>, Write<double>, Write<ExactSum>>;

  static Cost cost(RowShape shape, auto...) { return shape.cost(shape.columns + 8); }
  static void cpu(RowShape shape, std::span<const std::byte> rows, std::span<const double> divisors,
                  std::span<const double> weights, std::span<const std::int32_t> labels,
                  std::span<const double> centroids, std::span<double> distances,
                  std::span<ExactSum> inertia);
  static void cuda(Gpu gpu, RowShape shape, std::span<const std::byte> rows,
                   std::span<const double> divisors, std::span<const double> weights,
                   std::span<const std::int32_t> labels, std::span<const double> centroids,
                   std::span<double> distances, std::span<ExactSum> inertia);
};

}  // namespace starmeans::kmeans
