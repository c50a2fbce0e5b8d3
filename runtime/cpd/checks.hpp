#pragma once

#include "runtime/cpd/cpd.hpp"

namespace starmeans::cpd {

/// Collective. Throws InputError unless the job is well formed and its factors fit.
void check_job(Runtime& runtime, TensorView tensor, const Parameters& parameters);

/// Throws InputError unless this host has room to store a rank's share once for each mode.
void check_room(const Ranks& ranks, const Tensor& share, const Parameters& parameters);

}  // namespace starmeans::cpd
