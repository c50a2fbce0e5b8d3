#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/cpd/cpd.hpp"
#include "runtime/io/row_store.hpp"

namespace starmeans::io {

/// "mode1.npy" for mode 0.
std::string factor_name(std::size_t mode);

/// Collective. Every factor in `folder`, whole and in float64. They must have these sizes, and
/// `rank` columns.
std::vector<RowStore> read_factors(Runtime& runtime, const Path& folder,
                                   std::span<const std::uint64_t> sizes, unsigned rank,
                                   const Path& scratch_folder);

/// Writes this rank's rows of a factor of `rows` × `rank`. Exactly one rank passes `with_header`.
void write_factor_part(const Path& path, std::uint64_t rows, unsigned rank, Dtype dtype,
                       const cpd::FactorRows& own, bool with_header);

}  // namespace starmeans::io
