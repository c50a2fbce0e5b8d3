#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "tests/support/problem.hpp"
#include "tests/support/public_data.hpp"
#include "tests/support/runtime.hpp"

// With default settings, a fit finds every true cluster whatever the seed.
namespace starmeans::test {
namespace {

struct Clustered {
  Matrix rows;
  Matrix centres;
};

/// How many of `targets` are the nearest of none of `points`.
std::ptrdiff_t orphans(const Matrix& points, const Matrix& targets) {
  const Outcome mapped = reference::predict(points, targets.values, kmeans::Metric::euclidean);
  return std::ranges::count(mapped.cluster_sizes, 0U);
}

void expect_found(const Clustered& set, unsigned seeds) {
  Problem problem = Problem::seeded({set.rows, Dtype::float32}, set.centres.rows(), {});
  problem.parameters = {.n_clusters = set.centres.rows()};
  for (unsigned seed = 0; seed < seeds; ++seed) {
    problem.parameters.seed = seed;
    const Matrix centroids{set.rows.columns, fit(problem).centroids};
    EXPECT_EQ(orphans(centroids, set.centres) + orphans(set.centres, centroids), 0)
        << "seed " << seed;
  }
}

/// Empty if the file is missing.
std::vector<double> public_numbers(const std::string& name) {
  std::ifstream file(public_path(name));
  return {std::istream_iterator<double>(file), {}};
}

class PublicClusters : public testing::TestWithParam<std::string> {};

TEST_P(PublicClusters, AreFoundFromTwentySeeds) {
  const Matrix rows{2, public_numbers(GetParam() + ".txt")};
  const std::vector<double> labels = public_numbers(GetParam() + ".labels.txt");
  if (!on_every_rank(rows.rows() > 0 && !labels.empty())) {
    GTEST_SKIP() << GetParam() << " is not in STARMEANS_TEST_DATA";
  }
  ASSERT_EQ(labels.size(), rows.rows());
  const auto clusters = static_cast<std::size_t>(std::ranges::max(labels));
  const Matrix centres = tabulate(clusters, 2, [&](std::size_t cluster, std::size_t column) {
    double sum = 0;
    double count = 0;
    for (std::size_t row = 0; row < labels.size(); ++row) {
      if (static_cast<std::size_t>(labels[row]) != cluster + 1) continue;
      sum += rows[row][column];
      ++count;
    }
    return sum / count;
  });
  expect_found({rows, centres}, 20);
}

INSTANTIATE_TEST_SUITE_P(, PublicClusters, testing::Values("s1", "unbalance", "a3"),
                         [](const auto& tested) { return tested.param; });

/// Nearly normal noise of deviation 1 around each centre, with `size_of(cluster)` rows.
template <class Size>
Clustered around(const Matrix& centres, Size size_of) {
  Random random(1);
  Clustered set{{centres.columns, {}}, centres};
  for (std::size_t cluster = 0; cluster < centres.rows(); ++cluster) {
    const Matrix rows = tabulate(size_of(cluster), centres.columns, [&](auto, std::size_t column) {
      double value = centres[cluster][column];
      for (int term = 0; term < 3; ++term) value += random.uniform(-1, 1);
      return value;
    });
    set.rows.append(rows.values);
  }
  return set;
}

/// Random points of a cube, at least `gap` apart.
Matrix scattered(std::size_t count, std::size_t columns, double side, double gap) {
  Random random(2);
  Matrix centres{columns, {}};
  while (centres.rows() < count) {
    const Matrix point = tabulate(1, columns, [&](auto, auto) { return random.uniform(0, side); });
    bool apart = true;
    for (std::size_t other = 0; other < centres.rows(); ++other) {
      apart = apart && reference::squared_distance(point[0], centres[other]) >= gap * gap;
    }
    if (apart) centres.append(point.values);
  }
  return centres;
}

TEST(GeneratedClusters, OnAGridAreFound) {
  const Matrix grid = tabulate(100, 2, [](std::size_t cluster, std::size_t column) {
    const std::size_t step = column == 0 ? cluster % 10 : cluster / 10;
    return 3.7 * static_cast<double>(step);
  });
  expect_found(around(grid, [](auto) { return 50; }), 20);
}

TEST(GeneratedClusters, OnASineCurveAreFound) {
  const Matrix curve = tabulate(100, 2, [](double cluster, std::size_t column) {
    return column == 0 ? 6 * cluster : 20 * std::sin(cluster / 4);
  });
  expect_found(around(curve, [](auto) { return 100; }), 4);
}

TEST(GeneratedClusters, ThatOverlapAreFound) {
  expect_found(around(scattered(15, 2, 14, 3.3), [](auto) { return 330; }), 8);
}

TEST(GeneratedClusters, OfUnbalancedSizesAreFound) {
  const auto size_of = [](std::size_t cluster) { return cluster < 4 ? 2000 : 40; };
  expect_found(around(scattered(30, 2, 200, 20), size_of), 8);
}

TEST(GeneratedClusters, InManyDimensionsAreFound) {
  const auto size_of = [](std::size_t cluster) { return cluster < 4 ? 1000 : 25; };
  expect_found(around(scattered(30, 128, 3.5, 0), size_of), 10);
}

}  // namespace
}  // namespace starmeans::test
