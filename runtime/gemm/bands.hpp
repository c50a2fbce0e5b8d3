#pragma once

#include <cstddef>
#include <vector>

#include "runtime/gemm/gemm.hpp"

namespace starmeans::gemm {

/// What one rank passed.
struct Band {
  Range rows;     ///< Of A.
  Range columns;  ///< Of B and C.
  Order a_order;
  Order b_order;
  Order c_order;
};

/// The whole product, as every rank knows it.
struct Bands {
  Shape shape;
  std::vector<Band> of_rank;
};

/// Collective. Throws InputError on all ranks if the matrices or the parameters are wrong on any.
template <class T>
Bands gather_bands(const Ranks& ranks, const Product<T>& own, const Parameters& parameters);

}  // namespace starmeans::gemm
