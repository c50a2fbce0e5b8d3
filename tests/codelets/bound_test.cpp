#include "codelets/kmeans/bound.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "codelets/kmeans/distance.hpp"
#include "tests/support/screen_cases.hpp"

namespace starmeans::test {
namespace {

using namespace kmeans;

struct Shadow {
  std::vector<double> values;
  ShadowTerms terms{};

  /// To the 11 bits of float16.
  explicit Shadow(std::span<const double> vector) {
    for (const double value : vector) {
      int exponent = 0;
      const double fraction = std::frexp(value, &exponent);
      values.push_back(std::ldexp(std::nearbyint(std::ldexp(fraction, 11)), exponent - 11));
    }
    terms = shadow_terms(sum_of_squares(values.size(), [&](std::size_t at) { return values[at]; }),
                         squared_distance(values.data(), vector.data(), values.size()));
  }
};

/// Over the rows, the most of the room under the limit that the nearest centroid's score takes up.
double room_used(const Problem& problem) {
  const MatrixView rows = problem.rows.view();
  const std::size_t columns = rows.columns;
  const ScoreError error = ScoreError::of(2);
  std::vector<Shadow> centroids;
  CentroidTerms terms;
  NormSums sums;
  for (std::size_t first = 0; first < problem.start.size(); first += columns) {
    const Shadow& shadow = centroids.emplace_back(std::span(&problem.start[first], columns));
    terms.merge(CentroidTerms::of(shadow.terms));
    sums = {sums.logarithms + NormSums::logarithm_of(shadow.terms), sums.count + 1};
  }

  double most = 0;
  std::vector<double> row(columns);
  for (std::size_t index = 0; index < rows.rows; index += 3) {
    rows.copy_row(index, row.data());
    const Shadow shadow(row);
    const Discount discount = Discount::of(shadow.terms, terms, sums.typical_norm(), error);
    EXPECT_GT(discount.share, 0);
    std::vector<float> scores;
    Nearest nearest;
    for (const Shadow& centroid : centroids) {
      nearest.offer(squared_distance(row.data(), &problem.start[scores.size() * columns], columns),
                    static_cast<int>(scores.size()));
      scores.push_back(static_cast<float>(
          squared_distance(shadow.values.data(), centroid.values.data(), columns) -
          discount.share * centroid.terms.squared_norm));
    }
    const auto best = std::ranges::min_element(scores);
    const float raised =
        discount.raised(*best, centroids[best - scores.begin()].terms.squared_norm);
    const float limit = discount.limit(raised, shadow.terms, terms, error);
    most = std::max<double>(most, (scores[nearest.index] - *best) / (limit - *best));
  }
  return most;
}

TEST(Discount, HoldsAndIsNearlyTightForTypicalCentroids) {
  const double used = room_used(short_centroids(160, 20, 0));
  EXPECT_LT(used, 1);
  EXPECT_GT(used, 0.8);
}

TEST(Discount, HoldsForLongerCentroids) {
  const double used = room_used(short_centroids(160, 20, 2));
  EXPECT_LT(used, 1);
  EXPECT_GT(used, 0.3);
}

}  // namespace
}  // namespace starmeans::test
