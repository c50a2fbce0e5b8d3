#pragma once

#include <span>
#include <vector>

#include "codelets/cpd/model.hpp"
#include "runtime/cpd/layout.hpp"

/// The factors before the first iteration and after the last. Both calls are collective.
namespace starmeans::cpd {

/// Fills this rank's rows and the model's state. The start depends on the seed alone.
void start_factors(Runtime& runtime, const Layout& layout, const Parameters& parameters,
                   std::span<Line> factors, std::span<double> state);

/// Each rank's block of the normalised factors. Rows that no nonzero uses are zeros.
std::vector<FactorRows> collect_factors(Runtime& runtime, const Layout& layout,
                                        std::span<const Line> factors,
                                        std::span<const double> state);

}  // namespace starmeans::cpd
