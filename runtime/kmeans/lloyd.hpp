#pragma once

#include <optional>
#include <span>

#include "runtime/kmeans/dataset.hpp"

namespace starmeans::kmeans {

/// Collective. Iterates from `start` until the contract's rule 6 stops it, and keeps
/// `state.current` up to date. If that has iterations behind it, `start` is its centroids. The
/// rows' `variance` is found once, when a run first needs it.
FitResult run_lloyd(Dataset& dataset, std::span<const double> start,
                    const FitParameters& parameters, FitState& state,
                    std::optional<double>& variance);

}  // namespace starmeans::kmeans
