#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/collective/row_routes.hpp"
#include "runtime/cpd/cpd.hpp"

namespace starmeans::cpd {

/// A factor's rows in equal blocks, one for each rank. A block's rank chooses its rows' owners, and
/// gets them in the result.
struct Blocks {
  std::uint64_t rows;
  std::uint64_t size;

  Blocks(std::uint64_t count, const Ranks& ranks)
      : rows(count), size(ceil_div<std::uint64_t>(count, ranks.size())) {}
  [[nodiscard]] std::size_t rank_of(std::uint64_t row) const { return row / size; }
  [[nodiscard]] std::uint64_t first(int rank) const { return std::min(rows, size * rank); }
  [[nodiscard]] std::uint64_t count(int rank) const { return first(rank + 1) - first(rank); }
};

/// Collective. Takes the rows of a mode that this rank's nonzeros use. Returns those and the rows
/// that it owns without using them, with their owners. Both lists ascend. A row that no rank uses
/// has no owner.
std::vector<SharedRow> choose_owners(const Ranks& ranks, const Distribution& distribution,
                                     unsigned mode, Blocks blocks,
                                     std::span<const std::uint32_t> used);

}  // namespace starmeans::cpd
