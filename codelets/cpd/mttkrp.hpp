#pragma once

#include "codelets/cpd/storage.hpp"

/// The factors of all modes are ranges of rows in one matrix.
namespace starmeans::cpd {

struct FactorRange {
  RowFormat format;
  std::size_t first = 0;
  std::size_t count = 0;

  [[nodiscard]] std::uint64_t bytes() const { return count * format.lines() * sizeof(Line); }
  template <class L>
  [[nodiscard]] std::span<L> of(std::span<L> factors) const {
    return factors.subspan(first * format.lines(), count * format.lines());
  }
};

struct ClearRows {
  static constexpr auto name = "cpd_clear";
  using Operands = std::tuple<FactorRange, Modify<Line>>;

  static Cost cost(FactorRange range, auto...) { return {.bytes = 1 + range.bytes()}; }
  static void cpu(FactorRange range, std::span<Line> factors);
  static void cuda(Gpu gpu, FactorRange range, std::span<Line> factors);
};

/// For each slice of a batch, sums value × the elementwise product of the other modes' rows over
/// its nonzeros. The sum takes the place of the slice's own row, which nothing needs any longer.
/// The batches of a mode must run in order, and on a GPU those rows must have been cleared.
struct Mttkrp {
  static constexpr auto name = "cpd_mttkrp";
  using Operands = std::tuple<BatchLayout, Read<std::uint32_t>, Modify<Line>>;

  static Cost cost(const BatchLayout& layout, auto...) {
    const std::uint64_t rows = std::uint64_t{layout.count} * (layout.order - 1);
    return {.bytes = rows * layout.format.lines() * sizeof(Line),
            .variant = layout.compressed_levels};
  }
  static void cpu(Spread spread, const BatchLayout& layout, std::span<const std::uint32_t> batch,
                  std::span<Line> factors);
  static void cuda(Gpu gpu, const BatchLayout& layout, std::span<const std::uint32_t> batch,
                   std::span<Line> factors);
};

}  // namespace starmeans::cpd
