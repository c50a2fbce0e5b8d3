#pragma once

#include <cstddef>
#include <vector>

#include "runtime/kmeans/kmeans.hpp"

/// The k-means jobs that `starmeans calibrate` times.
namespace starmeans::cli {

struct JobShape {
  std::size_t rows = 0;  ///< Of one rank.
  std::size_t columns = 0;
  std::size_t clusters = 0;
  Dtype dtype = Dtype::float32;
  kmeans::Metric metric = kmeans::Metric::euclidean;
  kmeans::Init init = kmeans::Init::kmeans_plus_plus;
  bool outgrows_gpu = false;  ///< The GPU may hold only a part of the shadows.
};

/// Collective. Narrow and wide rows, with few and many clusters. The rows are multiplied by
/// `scale`, and the clusters divided by it.
std::vector<JobShape> typical_shapes(const Runtime& runtime, double scale);

/// Collective. The shape with no more rows than the ranks can fit in seconds, and in their memory.
/// Throws InputError if that leaves fewer rows than clusters.
JobShape affordable(const Runtime& runtime, JobShape shape);

/// Collective. Runs a few iterations on overlapping clusters, which differ with the seed.
void run_job(Runtime& runtime, const JobShape& shape, unsigned seed);

}  // namespace starmeans::cli
