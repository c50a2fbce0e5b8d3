#pragma once

#include <cstddef>

#include "runtime/cpd/cpd.hpp"

namespace starmeans::cpd {

/// Collective. Moves the nonzeros to their ranks, so that no two ranks have the same coordinates.
/// Returns how many duplicates this rank summed on the way.
std::size_t partition(Runtime& runtime, Tensor& tensor, const Distribution& distribution);

}  // namespace starmeans::cpd
