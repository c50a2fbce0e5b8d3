#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/io/row_store.hpp"
#include "runtime/io/source.hpp"

/// Files with one rank on each line, which say who gets what in a CP decomposition. `ranks` is how
/// many the job has.
namespace starmeans::io {

using RankList = std::vector<std::int32_t>;

/// A line "##N P", and for each mode a line "#rows" and the owner of each row.
std::vector<RankList> read_owners(const Source& source, std::span<const std::uint64_t> sizes,
                                  int ranks);

/// For each mode, the rank at each position of the hypercube.
std::vector<RankList> read_positions(const Source& source, unsigned order, int ranks);

/// The ranks of the nonzeros in `own`, from a file that has those of all `total`.
RankList read_nonzero_ranks(const Source& source, RowRange own, std::uint64_t total, int ranks);

}  // namespace starmeans::io
