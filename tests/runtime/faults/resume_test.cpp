#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string>

#include "runtime/core/error.hpp"
#include "runtime/io/checkpoints.hpp"
#include "runtime/io/fingerprint.hpp"
#include "tests/runtime/faults/states.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

using kmeans::FitState;

/// Resumes from every state, with the rows dealt out differently each time.
History expect_every_state_resumes(Problem problem) {
  const Outcome unbroken = fit(problem);
  const History history = fit_with_states(problem);
  EXPECT_TRUE(same(history.outcome, unbroken));
  EXPECT_GE(history.states.size(), 2U);
  for (std::size_t index = 0; index < history.states.size(); ++index) {
    problem.sharding = all_shardings[index % all_shardings.size()];
    problem.parameters.tuning.batch_rows = 90 * (index % 3);
    EXPECT_TRUE(same(fit_from(history.states[index], problem), unbroken)) << "state " << index;
  }
  return history;
}

Problem slow_to_settle() { return Problem::spaced({blobs(500, 2), Dtype::float32}, 12); }

TEST(Resume, StopsAsTheUnbrokenFitDoesByEachRule) {
  const auto reason_with = [](double tol, double inertia_tol, unsigned max_iter) {
    Problem problem = slow_to_settle();
    problem.parameters.tol = tol;
    problem.parameters.inertia_tol = inertia_tol;
    problem.parameters.max_iter = max_iter;
    return expect_every_state_resumes(problem).outcome.stop_reason;
  };
  EXPECT_EQ(reason_with(0, 0, 300), StopReason::labels_unchanged);
  EXPECT_EQ(reason_with(2e-3, 0, 300), StopReason::tol);
  EXPECT_EQ(reason_with(0, 1e-2, 300), StopReason::inertia_tol);
  EXPECT_EQ(reason_with(0, 0, 3), StopReason::max_iter);
}

// The tolerances would end the run at once, but for the clusters that each iteration places.
TEST(Resume, RemembersThatEmptyClustersWerePlaced) {
  Problem problem({blobs(300, 2), Dtype::float32}, std::vector<double>(2 * 16, 0));
  problem.parameters.tol = 1e6;
  problem.parameters.inertia_tol = 0.9;
  EXPECT_GE(expect_every_state_resumes(problem).outcome.n_iter, 5U);
}

TEST(Resume, WithWeightsAndCosine) {
  Problem problem = Problem::spaced({blobs(300, 5), Dtype::float64}, 9, 6);
  problem.parameters.metric = kmeans::Metric::cosine;
  problem.parameters.tol = 1e-3;
  Random random(3);
  problem.weights = tabulate(300, 1, [&](auto...) { return random.whole(0, 3) / 7; }).values;
  expect_every_state_resumes(problem);
}

TEST(Resume, KeepsTheBestOfEarlierRuns) {
  for (const kmeans::Init init : all_inits) {
    bool an_earlier_run_won = false;
    for (std::uint64_t seed = 0; seed < 9 && !an_earlier_run_won; ++seed) {
      Problem problem = Problem::seeded({blobs(200, 2), Dtype::float32}, 9, init, seed);
      problem.parameters.n_init = 3;
      problem.parameters.max_iter = 2;
      const History history = expect_every_state_resumes(problem);
      an_earlier_run_won = history.states.back().best.centroids == history.outcome.centroids;
    }
    EXPECT_TRUE(an_earlier_run_won);
  }
}

TEST(Resume, GoesOnAndDoesNotStartOver) {
  Problem problem = slow_to_settle();
  const History history = fit_with_states(problem);
  std::vector<unsigned> steps;
  problem.parameters.on_progress = [&](const kmeans::Progress& at) { steps.push_back(at.step); };
  fit_from(history.states.at(3), problem);
  EXPECT_EQ(steps.at(0), 5U);
  EXPECT_EQ(steps.back(), history.outcome.n_iter);
}

TEST(Resume, RefusesAStateOfAnotherShape) {
  const FitState state = fit_with_states(slow_to_settle()).states.at(0);
  const Problem other = Problem::spaced({blobs(500, 2), Dtype::float32}, 11);
  EXPECT_TRUE(refuses([&] { fit_from(state, other); }, {"another k"}));
}

MatrixView own_rows(const Rows& rows, Sharding sharding) {
  const Shard shard = own_shard(rows.view().rows, sharding);
  return rows.view().slice(shard.first, shard.count);
}

TEST(Fingerprint, SeesValuesAndOrderButNotShards) {
  const auto checksum = [](const Matrix& values, Sharding sharding = Sharding::even) {
    return io::fingerprint(runtime(), own_rows({values, Dtype::float64}, sharding)).checksum;
  };
  const Matrix values = blobs(100, 3);
  for (const Sharding sharding : all_shardings) {
    EXPECT_EQ(checksum(values, sharding), checksum(values));
  }
  Matrix nudged = values;
  nudged[99][2] = std::nextafter(nudged[99][2], 99);
  EXPECT_NE(checksum(nudged), checksum(values));
  Matrix swapped = values;
  std::ranges::swap_ranges(swapped[3], swapped[90]);
  EXPECT_NE(checksum(swapped), checksum(values));
}

TEST(Checkpoints, AFitThatIsStoppedAtEveryChanceEnds) {
  const Ranks& ranks = runtime().ranks();
  const io::Path file = testing::TempDir() + "starmeans-" + std::to_string(getpid());
  const Problem problem = Problem::seeded({blobs(300, 2), Dtype::float32}, 5, kmeans::Init::random);
  const MatrixView rows = own_rows(problem.rows, Sharding::growing);
  const io::CheckpointOptions options{.file = file, .resume = true, .should_stop = [&] {
                                        return ranks.rank() == ranks.size() - 1;
                                      }};
  const Outcome unbroken = fit(problem);

  for (unsigned stops = 0;; ++stops) {
    ASSERT_LT(stops, unbroken.n_iter);
    io::Checkpoints checkpoints(runtime(), options);
    try {
      EXPECT_EQ(checkpoints.fit(rows, problem.parameters).centroids, unbroken.centroids);
      EXPECT_EQ(stops + 1, unbroken.n_iter);
      break;
    } catch (const Error& error) {
      ASSERT_TRUE(checkpoints.stopped()) << error.what();
    }
  }
  io::Checkpoints checkpoints(runtime(), options);
  kmeans::FitParameters other = problem.parameters;
  other.n_clusters = 4;
  EXPECT_TRUE(refuses([&] { checkpoints.fit(rows, other); }, {"k: 5 then, 4 now"}));
  checkpoints.remove();
  EXPECT_FALSE(std::filesystem::exists(file));
}

TEST(CheckpointFile, NoCutOrFlippedBitGoesUnnoticed) {
  const std::string whole = io::encode_checkpoint(
      {{{"seed", "7"}}, {{1, {{{1, 2}, {0.5}}, 3, StopReason::tol, 1}, {{4, 5}, {}}}}});
  EXPECT_EQ(io::encode_checkpoint(io::decode_checkpoint(whole, "file")), whole);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 4;
    for (const std::string& bytes : {flipped, whole.substr(0, at)}) {
      EXPECT_THROW(io::decode_checkpoint(bytes, "file"), InputError) << at;
    }
  }
}

}  // namespace
}  // namespace starmeans::test
