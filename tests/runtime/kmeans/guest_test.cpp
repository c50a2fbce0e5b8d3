// What only a program that calls the library does: several shards, working alone, interrupting.

#include "runtime/core/guest.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "codelets/kmeans/distance.hpp"
#include "runtime/core/error.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

/// Copies of uneven parts of the rows, one of them empty, that lie apart in memory.
struct Scattered {
  std::vector<std::vector<std::byte>> copies;
  std::vector<MatrixView> shards;

  explicit Scattered(MatrixView rows) {
    const std::array<std::size_t, 5> ends = {1, 1, rows.rows / 7, rows.rows - 3, rows.rows};
    for (std::size_t first = 0; const std::size_t end : ends) {
      MatrixView shard = rows.slice(first, end - first);
      const auto* const bytes = static_cast<const std::byte*>(shard.data);
      shard.data = copies.emplace_back(bytes, bytes + shard.bytes()).data();
      shards.push_back(shard);
      first = end;
    }
  }
};

void expect_equal(const kmeans::FitResult& actual, const kmeans::FitResult& expected) {
  EXPECT_EQ(actual.centroids, expected.centroids);
  EXPECT_EQ(actual.inertia, expected.inertia);
  EXPECT_EQ(actual.n_iter, expected.n_iter);
  EXPECT_TRUE(std::ranges::equal(actual.labels, expected.labels));
}

TEST(Guest, ShardsCountAsJoined) {
  const Rows rows(blobs(20000, 24), Dtype::float32);
  const Scattered scattered(rows.view());
  for (const bool resident : {true, false}) {
    const kmeans::FitParameters parameters{
        .n_clusters = 9, .max_iter = 4, .tuning = {.batch_rows = 3000, .keep_resident = resident}};
    expect_equal(kmeans::fit(runtime(), scattered.shards, parameters),
                 kmeans::fit(runtime(), rows.view(), parameters));
  }
}

TEST(Guest, RefusesShardsOfTwoKinds) {
  const std::array<double, 6> values{};
  const MatrixView first{values.data(), Dtype::float64, 3, 2};
  const auto refuses_beside = [&](MatrixView second, std::string_view phrase) {
    return refuses([&] { kmeans::fit(runtime(), std::array{first, second}, {.n_clusters = 1}); },
                   {"shard 1", phrase});
  };
  EXPECT_TRUE(refuses_beside({values.data(), Dtype::float64, 2, 3}, "3 columns"));
  EXPECT_TRUE(refuses_beside({values.data(), Dtype::float32, 3, 2}, "element type"));
}

TEST(Guest, TheCallerAloneFindsTheSameBitsWithoutTasks) {
  const Rows rows(blobs(700, 5), Dtype::float32);
  for (const auto metric : {kmeans::Metric::euclidean, kmeans::Metric::cosine}) {
    const kmeans::FitParameters parameters{.n_clusters = 6, .metric = metric};
    const Alone alone(runtime());
    EXPECT_EQ(runtime().ranks().size(), 1);
    const kmeans::FitResult expected = kmeans::fit(runtime(), rows.view(), parameters);
    const OnCaller on_caller(runtime());
    const TaskCounts before = runtime().task_counts();
    expect_equal(kmeans::fit(runtime(), rows.view(), parameters), expected);
    EXPECT_EQ(runtime().task_counts().cuda, before.cuda);
    EXPECT_LT(runtime().task_counts().cpu - before.cpu, 20U) << "only late helpers may start";
  }
}

TEST(Guest, TransformGivesTheRootsOfTheContractsDistances) {
  for (const std::size_t columns : {1, 8, 19}) {
    const Rows rows(blobs(300, columns), Dtype::float32);
    const std::size_t clusters = 11;
    const std::vector<double> centroids = rows.spaced(clusters);
    std::vector<double> found(300 * clusters);
    kmeans::transform(runtime(), Scattered(rows.view()).shards, centroids, found);
    for (std::size_t index = 0; index < found.size(); ++index) {
      ASSERT_EQ(found[index], std::sqrt(kmeans::squared_distance(
                                  &rows.values().values[index / clusters * columns],
                                  &centroids[index % clusters * columns], columns)));
    }
  }
}

TEST(Guest, AnInterruptOnOneRankEndsTheFitOnAllAndTheNextWorks) {
  Problem problem = Problem::spaced(Rows(blobs(2000, 6), Dtype::float32), 12, 5);
  problem.parameters.on_progress = [](const kmeans::Progress& progress) {
    const Ranks& ranks = runtime().ranks();
    set_interrupted(progress.step == 2 && ranks.rank() == ranks.size() - 1);
  };
  EXPECT_THROW(fit(problem), Error);
  set_interrupted(false);
  problem.parameters.on_progress = {};
  checked_fit(problem);
}

}  // namespace
}  // namespace starmeans::test
