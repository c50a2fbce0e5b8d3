#include <gtest/gtest.h>

#include <cstddef>
#include <string>

#include "tests/support/problem.hpp"

namespace starmeans::test {
namespace {

/// Has weights, a cluster that starts empty, and rows that move for several iterations.
Problem eventful(std::size_t rows, Dtype dtype = Dtype::float32) {
  Problem problem = Problem::spaced({blobs(rows, 21, dtype), dtype}, 9, 6);
  Random random(1);
  problem.weights = tabulate(rows, 1, [&](auto, auto) { return random.whole(0, 9) / 7; }).values;
  problem.start.back() = 1e4;
  return problem;
}

TEST(Layout, EveryDtype) {
  for (const Dtype dtype : all_dtypes) {
    SCOPED_TRACE(name_of(dtype));
    Problem problem = eventful(1500, dtype);
    problem.parameters.tuning.batch_rows = 333;
    checked_fit(problem);
    checked_predict(problem);
    problem.weights.reset();
    checked_fit(problem);
  }
}

TEST(Layout, AnyBatchSize) {
  Problem problem = eventful(300);
  for (const std::size_t batch_rows : {1, 7, 64, 100, 299, 300, 301, 1 << 30}) {
    SCOPED_TRACE("batches of " + std::to_string(batch_rows));
    problem.parameters.tuning.batch_rows = batch_rows;
    checked_fit(problem);
    checked_predict(problem);
  }
}

TEST(LargeLayout, CoresShareOneLongBatch) {
  Problem problem = Problem::spaced({blobs(2100, 700), Dtype::float32}, 950, 1);
  problem.parameters.metric = kmeans::Metric::cosine;
  problem.parameters.tuning.batch_rows = 2100;
  checked_predict(problem);
}

TEST(Layout, AnyPrefetch) {
  Problem problem = eventful(2000);
  problem.parameters.tuning.batch_rows = 190;
  for (const unsigned prefetch : {0, 1, 3}) {
    SCOPED_TRACE("prefetch " + std::to_string(prefetch));
    problem.parameters.tuning.prefetch = prefetch;
    checked_fit(problem);
    checked_predict(problem);
  }
}

TEST(Layout, AnySharding) {
  Problem problem = eventful(500);
  for (const Sharding sharding : all_shardings) {
    SCOPED_TRACE("sharding " + std::to_string(static_cast<int>(sharding)));
    problem.sharding = sharding;
    checked_fit(problem);
    checked_predict(problem);
  }
}

TEST(Layout, DistancesOnlyIfAskedFor) {
  Problem problem = eventful(500);
  problem.parameters.distances = false;
  EXPECT_TRUE(checked_fit(problem).distances.empty());
  EXPECT_TRUE(checked_predict(problem).distances.empty());
}

TEST(Layout, ManyRowsInOneBatch) {
  checked_fit(Problem::spaced({blobs(61003, 9), Dtype::float32}, 17, 3));
}

TEST(Layout, PredictTakesMoreCentroidsThanRows) {
  checked_predict(Problem({blobs(3, 40), Dtype::float32}, blobs(500, 40).values));
}

}  // namespace
}  // namespace starmeans::test
