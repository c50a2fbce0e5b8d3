#pragma once

#include <cstdint>
#include <vector>

#include "codelets/kmeans/rows.hpp"
#include "codelets/operands.hpp"

namespace starmeans::kmeans {

/// Finds the distance of every row from every centroid: the root of the contract's d², rounded to
/// `T`. The output is what limits it, so it stays on the host.
template <class T>
struct AllDistances {
  static constexpr auto name = "kmeans_all_distances";
  using Operands = std::tuple<RowShape, Read<std::byte>, Read<double>, Read<double>, Write<T>>;

  static Cost cost(RowShape shape, std::size_t, std::size_t, std::size_t panels, std::size_t) {
    return {.flops = 3 * std::uint64_t{shape.count} * panels};
  }
  static void cpu(RowShape shape, std::span<const std::byte> rows, std::span<const double> divisors,
                  std::span<const double> panels, std::span<T> distances);
};

inline constexpr std::size_t panel_centroids = 8;

/// Centroids as AllDistances reads them: each panel is transposed, so that a vector holds one
/// column of several.
std::vector<double> centroid_panels(std::span<const double> centroids, std::size_t columns);

}  // namespace starmeans::kmeans
