#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "codelets/kmeans/bound.hpp"
#include "codelets/kmeans/inspect.hpp"
#include "runtime/kmeans/joined_rows.hpp"
#include "runtime/kmeans/kmeans.hpp"

namespace starmeans::kmeans {

/// What a few evenly spaced rows suggest of the rest, so that no pass is spent on finding it out.
/// It affects speed alone.
struct Sample {
  std::vector<double> centre;
  Frame frame;
  Magnitudes magnitudes;
  std::size_t rows = 0;
};

/// Medians keep fill values and outliers from moving the frame. It also covers `centroids`, if any.
Sample take_sample(const JoinedRows& rows, Metric metric, std::span<const double> centroids);

}  // namespace starmeans::kmeans
