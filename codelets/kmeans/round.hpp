#pragma once

#include "codelets/kmeans/rows.hpp"
#include "codelets/kmeans/tiles.hpp"
#include "codelets/operands.hpp"

namespace starmeans::kmeans {

/// Makes the float16 shadow of a batch. A CPU rounds each tile of rows as it goes instead.
struct RoundRows {
  static constexpr auto name = "kmeans_round_rows";
  using Operands =
      std::tuple<RowShape, Read<std::byte>, Read<double>, Frame, Read<double>, Write<std::byte>>;

  static Cost cost(RowShape shape, auto...) { return shape.cost(shape.columns + 8); }
  static void cuda(Gpu gpu, RowShape shape, std::span<const std::byte> rows,
                   std::span<const double> divisors, Frame frame, std::span<const double> centre,
                   std::span<std::byte> shadow);
};

/// Makes the table of rounded centroids that the same kind of worker screens against.
struct RoundCentroids {
  static constexpr auto name = "kmeans_round_centroids";
  using Operands = std::tuple<ModelShape, Read<double>, Frame, Read<double>, Write<std::byte>>;

  static void cpu(Spread spread, ModelShape model, std::span<const double> centroids, Frame frame,
                  std::span<const double> centre, std::span<std::byte> table);
  static void cuda(Gpu gpu, ModelShape model, std::span<const double> centroids, Frame frame,
                   std::span<const double> centre, std::span<std::byte> table);
};

}  // namespace starmeans::kmeans
