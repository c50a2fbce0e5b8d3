#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "codelets/kmeans/assign.hpp"
#include "codelets/kmeans/round.hpp"
#include "codelets/simd.hpp"
#include "runtime/kmeans/sample.hpp"
#include "tests/support/screen_cases.hpp"

// After simd.hpp, which chooses the targets.
#include <hwy/targets.h>

// Other tests see only the best instruction set of the machine that runs them.
namespace starmeans::test {
namespace {

void in_turn(std::size_t count, const std::function<void(std::size_t)>& work) {
  for (std::size_t index = 0; index < count; ++index) work(index);
}

/// Calls the codelets directly, so that a GPU cannot take the work.
std::vector<std::int32_t> screen_on_cpu(const Problem& problem) {
  const MatrixView rows = problem.rows.view();
  const kmeans::Sample sample = take_sample(rows, kmeans::Metric::euclidean, problem.start);
  const kmeans::ModelShape model{static_cast<std::uint32_t>(problem.parameters.n_clusters),
                                 static_cast<std::uint32_t>(rows.columns)};
  std::vector<std::byte> table(kmeans::CpuTable(model).bytes());
  kmeans::RoundCentroids::cpu(in_turn, model, problem.start, sample.frame, sample.centre, table);
  std::vector<std::int32_t> labels(rows.rows);
  kmeans::Assign::cpu(in_turn, {rows.dtype, static_cast<std::uint32_t>(rows.rows), model.columns},
                      {static_cast<const std::byte*>(rows.data), rows.bytes()}, {}, {},
                      {model.clusters, sample.frame}, sample.centre, problem.start, table, labels,
                      {}, {}, {});
  return labels;
}

class EveryTarget : public testing::Test {
 protected:
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  static void check(const std::vector<Case>& cases) {
    const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
    EXPECT_FALSE(targets.empty());
    for (const Case& tested : cases) {
      const Problem problem = tested.make();
      const std::vector<std::int32_t> expected = reference_predict(problem).labels;
      for (const std::int64_t target : targets) {
        hwy::SetSupportedTargetsForTest(target);
        EXPECT_EQ(screen_on_cpu(problem), expected)
            << tested.name << " on " << hwy::TargetName(target);
      }
    }
  }
};

TEST_F(EveryTarget, ScreensAdversarialInputs) { check(adversarial_inputs()); }
TEST_F(EveryTarget, ScreensOddShapes) { check(odd_shapes()); }

TEST_F(EveryTarget, FitsAsTheReferenceDoes) {
  Problem problem = Problem::spaced({blobs(300, 21), Dtype::float32}, 25, 3);
  Random random(1);
  problem.weights = tabulate(300, 1, [&](auto, auto) { return random.uniform(); }).values;
  problem.parameters.metric = kmeans::Metric::cosine;
  const Outcome expected = reference_fit(problem);
  // The ranks' machines may differ, so each takes as many turns as there could be targets.
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (std::size_t turn = 0; turn < 5; ++turn) {
    const std::int64_t target = targets[turn % targets.size()];
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(same(fit(problem), expected)) << hwy::TargetName(target);
  }
}

}  // namespace
}  // namespace starmeans::test
