#pragma once

#include <cstdint>

#include "codelets/kmeans/rows.hpp"
#include "codelets/kmeans/tiles.hpp"
#include "codelets/operands.hpp"

namespace starmeans::kmeans {

struct Screen {
  std::uint32_t clusters = 0;
  Frame frame;
  bool general_route = false;  ///< Use the kernel for any GPU, even on Hopper.
};

/// Scratch bytes that a GPU needs to assign this many rows.
constexpr std::size_t assign_scratch_bytes(std::size_t rows) { return 36 * rows + 128; }

/// Finds each row's nearest centroid. A screen in low precision proves most labels; the open rows
/// are settled by the contract's distance among their few candidates.
///
/// A GPU may be given rows that are still in pinned host memory, with `labels` and room to gather
/// rows in. It then copies there each row that is open or whose nearest is not its label.
struct Assign {
  static constexpr auto name = "kmeans_assign";
  using Operands = std::tuple<RowShape, Read<std::byte>, Read<double>, Read<std::byte>, Screen,
                              Read<double>, Read<double>, Read<std::byte>, Write<std::int32_t>,
                              Scratch<std::byte>, Read<std::int32_t>, Write<std::byte>>;

  static Cost cost(RowShape shape, auto, auto, auto, Screen screen, auto...) {
    // Tracking the two best costs about as much as eight columns.
    Cost cost = shape.cost(std::uint64_t{2} * screen.clusters * (shape.columns + 8));
    cost.variant = screen.general_route ? 1 : 0;
    return cost;
  }
  /// About 10 ms of work: longer batches call in idle cores.
  static constexpr std::size_t rows_per_core(std::size_t clusters, std::size_t columns) {
    return round_up<std::size_t>(700'000'000 / ((clusters + 32) * (columns + 4)) + 1, 1024);
  }

  static void cpu(Spread spread, RowShape shape, std::span<const std::byte> rows,
                  std::span<const double> divisors, std::span<const std::byte> shadow,
                  Screen screen, std::span<const double> centre, std::span<const double> centroids,
                  std::span<const std::byte> table, std::span<std::int32_t> nearest,
                  std::span<std::byte> scratch, std::span<const std::int32_t> labels,
                  std::span<std::byte> gathered);
  static void cuda(Gpu gpu, RowShape shape, std::span<const std::byte> rows,
                   std::span<const double> divisors, std::span<const std::byte> shadow,
                   Screen screen, std::span<const double> centre, std::span<const double> centroids,
                   std::span<const std::byte> table, std::span<std::int32_t> nearest,
                   std::span<std::byte> scratch, std::span<const std::int32_t> labels,
                   std::span<std::byte> gathered);
};

}  // namespace starmeans::kmeans
