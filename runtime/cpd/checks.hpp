#pragma once

#include "runtime/cpd/cpd.hpp"

namespace starmeans::cpd {

/// Collective. Throws InputError unless the job is well formed and its factors fit.
void check_job(Runtime& runtime, TensorView tensor, const Parameters& parameters);

}  // namespace starmeans::cpd
