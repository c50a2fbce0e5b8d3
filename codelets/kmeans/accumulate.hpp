#pragma once

#include <cstdint>

#include "codelets/kmeans/rows.hpp"
#include "codelets/kmeans/sums.hpp"
#include "codelets/operands.hpp"

namespace starmeans::kmeans {

/// The label of a row that is in no cluster's sums yet.
inline constexpr std::int32_t no_label = -1;

/// Adds each row whose label differs from `nearest` to its new cluster, takes it from its old one,
/// and relabels it. `sums` may hold several copies of the format, which spread a GPU's atomics.
struct Accumulate {
  static constexpr auto name = "kmeans_accumulate";
  using Operands =
      std::tuple<RowShape, Read<std::byte>, Read<double>, Read<double>, Read<std::int32_t>,
                 Modify<std::int32_t>, SumFormat, Commute<std::uint64_t>>;

  /// The flops are those of moving every row; finding and weighing one takes as long as 128.
  static Cost cost(RowShape shape, auto, auto, auto, auto, auto, SumFormat format, auto) {
    return {2 * sizeof(std::int32_t) * shape.count,
            (2 * format.cluster_words() + 128) * shape.count};
  }
  static void cpu(RowShape shape, std::span<const std::byte> rows, std::span<const double> divisors,
                  std::span<const double> weights, std::span<const std::int32_t> nearest,
                  std::span<std::int32_t> labels, SumFormat format, std::span<std::uint64_t> sums);
  static void cuda(Gpu gpu, RowShape shape, std::span<const std::byte> rows,
                   std::span<const double> divisors, std::span<const double> weights,
                   std::span<const std::int32_t> nearest, std::span<std::int32_t> labels,
                   SumFormat format, std::span<std::uint64_t> sums);
};

}  // namespace starmeans::kmeans
