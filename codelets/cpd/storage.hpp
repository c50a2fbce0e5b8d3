#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "codelets/collective/sparse_rows.hpp"
#include "codelets/cpd/limits.hpp"
#include "codelets/portable.hpp"

namespace starmeans::cpd {

/// The nonzeros of one block of a kernel. Work is cut by nonzeros, since slices can be of any size.
inline constexpr unsigned tile_nonzeros = 1024;
/// How far past its last node a level's rows may be read, to fetch ahead.
inline constexpr unsigned lookahead = 64;

/// Where the arrays of a batch of nonzeros lie among its 32-bit words. The values come first.
struct BatchLayout {
  struct Level {
    std::size_t rows;  ///< For each node, its row of the factors.
    /// Only on compressed levels: each node's first nonzero, and then the count of nonzeros.
    std::size_t starts;
    /// Likewise: the node that holds each tile's first nonzero, and then the last node.
    std::size_t tile_nodes;
  };

  RowFormat format;
  unsigned order = 0;
  unsigned compressed_levels = 0;
  std::uint32_t count = 0;
  bool continues_slice = false;  ///< Its first slice began in the batch before.
  Level levels[max_order] = {};

  [[nodiscard]] constexpr std::uint32_t tiles() const { return ceil_div(count, tile_nonzeros); }
};

}  // namespace starmeans::cpd
