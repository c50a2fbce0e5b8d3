#pragma once

#include <cstdint>

namespace starmeans::cpd {

inline constexpr unsigned min_order = 3;
inline constexpr unsigned max_order = 8;
inline constexpr unsigned max_rank = 1024;

/// Sorted nonzeros form a tree with a level for each mode. Its roots are the slices of the mode to
/// be updated. The storages differ in how many levels list a node once, and not once per nonzero.
enum class Storage : std::uint8_t {
  coo,  ///< None.
  csr,  ///< The roots.
  csf   ///< All but the leaves.
};

}  // namespace starmeans::cpd
