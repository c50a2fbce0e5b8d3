#pragma once

#include "runtime/gemm/buffers.hpp"

namespace starmeans::gemm {

/// Collective. Makes a product that is not empty on several ranks.
template <class T>
void multiply_across_ranks(Runtime& runtime, const Schedule& schedule, const Buffers& buffers,
                           const Product<T>& own, const Parameters& parameters, Counts& counts);

}  // namespace starmeans::gemm
