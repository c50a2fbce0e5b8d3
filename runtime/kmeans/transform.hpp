#pragma once

#include <span>

#include "runtime/kmeans/shard.hpp"

namespace starmeans::kmeans {

/// Writes the distance of each of the shard's rows from each centroid. Throws InputError for a row
/// that is out of range.
template <class T>
void write_distances(const Shard& shard, std::span<const double> centroids, std::span<T> out);

}  // namespace starmeans::kmeans
