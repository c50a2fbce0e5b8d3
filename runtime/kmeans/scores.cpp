#include "runtime/kmeans/scores.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "codelets/exact_sum.hpp"

namespace starmeans::kmeans {
namespace {

struct Cluster {
  std::span<const double> centroid;
  std::uint64_t rows;  ///< Of positive weight.
  double weight;
  double spread;  ///< The mean distance to the centroid.
};

double squared_distance(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                            [](double x, double y) { return (x - y) * (x - y); });
}

std::vector<Cluster> non_empty_clusters(const Ranks& ranks, const FitResult& result,
                                        std::optional<std::span<const double>> weights) {
  struct Sums {
    ExactSum weight;
    ExactSum distance;
    std::uint64_t rows = 0;
  };
  const std::size_t k = result.cluster_sizes.size();
  const std::size_t columns = result.centroids.size() / k;
  std::vector<Sums> own(k);
  for (std::size_t row = 0; row < result.labels.size(); ++row) {
    const double w = weights ? (*weights)[row] : 1.0;
    Sums& sums = own[static_cast<std::size_t>(result.labels[row])];
    sums.weight.add(w);
    sums.distance.add(w * std::sqrt(result.distances[row]));
    sums.rows += w > 0 ? 1 : 0;
  }

  std::vector<Cluster> clusters;
  constexpr std::size_t clusters_per_exchange = 1024;
  for (std::size_t first = 0; first < k; first += clusters_per_exchange) {
    const std::size_t count = std::min(clusters_per_exchange, k - first);
    const std::vector<Sums> all = ranks.join<Sums>(std::span(own).subspan(first, count));
    for (std::size_t cluster = 0; cluster < count; ++cluster) {
      Sums total;
      for (std::size_t at = cluster; at < all.size(); at += count) {
        total.weight.merge(all[at].weight);
        total.distance.merge(all[at].distance);
        total.rows += all[at].rows;
      }
      if (total.rows == 0) continue;
      const double weight = total.weight.value();
      clusters.push_back({std::span(result.centroids).subspan((first + cluster) * columns, columns),
                          total.rows, weight, total.distance.value() / weight});
    }
  }
  return clusters;
}

double calinski_harabasz(const std::vector<Cluster>& clusters, double inertia) {
  double weight = 0;
  std::uint64_t rows = 0;
  std::vector<double> mean(clusters.front().centroid.size());
  for (const Cluster& cluster : clusters) {
    weight += cluster.weight;
    rows += cluster.rows;
    for (std::size_t column = 0; column < mean.size(); ++column) {
      mean[column] += cluster.weight * cluster.centroid[column];
    }
  }
  for (double& value : mean) value /= weight;
  double between = 0;
  for (const Cluster& cluster : clusters) {
    between += cluster.weight * squared_distance(cluster.centroid, mean);
  }
  return between / inertia * static_cast<double>(rows - clusters.size()) /
         static_cast<double>(clusters.size() - 1);
}

double davies_bouldin(Runtime& runtime, const std::vector<Cluster>& clusters) {
  constexpr std::size_t clusters_per_task = 64;
  std::vector<double> worst(clusters.size());
  runtime.parallel_for(ceil_div(clusters.size(), clusters_per_task), [&](std::size_t task) {
    const std::size_t end = std::min((task + 1) * clusters_per_task, clusters.size());
    for (const Cluster& other : clusters) {
      for (std::size_t at = task * clusters_per_task; at < end; ++at) {
        const double apart = std::sqrt(squared_distance(clusters[at].centroid, other.centroid));
        if (apart == 0) continue;
        worst[at] = std::max(worst[at], (clusters[at].spread + other.spread) / apart);
      }
    }
  });
  return std::accumulate(worst.begin(), worst.end(), 0.0) / static_cast<double>(worst.size());
}

}  // namespace

Scores score(Runtime& runtime, const FitResult& result,
             std::optional<std::span<const double>> weights) {
  Scores scores;
  runtime.ranks().together([&] {
    const std::vector<Cluster> clusters = non_empty_clusters(runtime.ranks(), result, weights);
    if (clusters.size() < 2) return;
    if (result.inertia > 0) scores.calinski_harabasz = calinski_harabasz(clusters, result.inertia);
    scores.davies_bouldin = davies_bouldin(runtime, clusters);
  });
  return scores;
}

}  // namespace starmeans::kmeans
