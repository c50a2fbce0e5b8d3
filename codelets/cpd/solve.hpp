#pragma once

#include "codelets/cpd/mttkrp.hpp"

namespace starmeans::cpd {

/// Turns rows M of an MTTKRP into rows A = M·W of the factor, in place. `weights` holds the R rows
/// of W and then a row w. In the same pass it finds, over these rows, the R × R Gram matrix AᵀA,
/// its diagonal `squares`, and `inner` = Σ w[r]·M[i,r]·A[i,r].
struct Solve {
  static constexpr auto name = "cpd_solve";
  using Operands = std::tuple<FactorRange, Read<Line>, Modify<Line>, Write<double>, Write<double>,
                              Write<double>>;

  static Cost cost(FactorRange range, auto...) {
    return {.bytes = 1 + 2 * range.bytes(),
            .flops = 4 * range.count * range.format.columns * range.format.width()};
  }
  static void cpu(Spread spread, FactorRange range, std::span<const Line> weights,
                  std::span<Line> factors, std::span<double> gram, std::span<double> squares,
                  std::span<double> inner);
  static void cuda(Gpu gpu, FactorRange range, std::span<const Line> weights,
                   std::span<Line> factors, std::span<double> gram, std::span<double> squares,
                   std::span<double> inner);
};

}  // namespace starmeans::cpd
