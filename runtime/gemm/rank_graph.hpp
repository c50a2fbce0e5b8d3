#pragma once

#include "runtime/gemm/bands.hpp"

namespace starmeans::gemm {

/// Collective. Makes a product that is not empty on a grid of several ranks, as Exchange describes.
template <class T>
void multiply_across_ranks(Runtime& runtime, const Bands& bands, Grid grid, const Product<T>& own,
                           const Parameters& parameters, Counts& counts);

}  // namespace starmeans::gemm
