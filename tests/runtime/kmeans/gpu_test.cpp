#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "runtime/core/staging.hpp"
#include "tests/support/runtime.hpp"
#include "tests/support/screen_cases.hpp"

namespace starmeans::test {
namespace {

using kmeans::GpuRoute;

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!on_every_rank(runtime().gpus() > 0)) GTEST_SKIP() << "no GPU";
  }

  /// Expects `call` to run CUDA tasks on some rank; one with an empty shard need not.
  static Outcome on_gpu(Outcome (*call)(const Problem&), const Problem& problem) {
    const std::uint64_t before = runtime().task_counts().cuda;
    Outcome outcome = call(problem);
    EXPECT_FALSE(on_every_rank(runtime().task_counts().cuda == before)) << "no CUDA task ran";
    return outcome;
  }

  static void check_both_routes(Problem problem) {
    const Outcome fitted = reference_fit(problem);
    const Outcome predicted = reference_predict(problem);
    for (const GpuRoute route : {GpuRoute::best, GpuRoute::general}) {
      SCOPED_TRACE(route == GpuRoute::best ? "best route" : "general route");
      problem.parameters.tuning.gpu_route = route;
      EXPECT_TRUE(same(on_gpu(predict, problem), predicted));
      EXPECT_TRUE(same(on_gpu(fit, problem), fitted));
    }
  }
};

class GpuRoutes : public Gpu, public testing::WithParamInterface<Case> {};
class LargeGpuRoutes : public GpuRoutes {};

TEST_P(GpuRoutes, EqualTheReference) { check_both_routes(GetParam().make()); }
TEST_P(LargeGpuRoutes, EqualTheReference) { check_both_routes(GetParam().make()); }

std::vector<Case> small_cases() {
  std::vector<Case> cases = odd_shapes();
  for (Case& adversarial : adversarial_inputs()) cases.push_back(std::move(adversarial));
  return cases;
}

INSTANTIATE_TEST_SUITE_P(, GpuRoutes, testing::ValuesIn(small_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(, LargeGpuRoutes, testing::ValuesIn(tall_shapes()), case_name);

TEST_F(Gpu, BatchesNeedNotStayResident) {
  Problem problem = Problem::spaced({blobs(5000, 40), Dtype::float32}, 30, 5);
  problem.parameters.tuning.batch_rows = 700;
  problem.parameters.tuning.keep_resident = false;
  check_both_routes(std::move(problem));
}

TEST_F(Gpu, CoresTakeOverBatchesThatWouldCrossTheLink) {
  if (runtime().ranks().size() > 1 || runtime().cpu_workers() < 4) GTEST_SKIP() << "too few cores";
  Problem problem = Problem::spaced({blobs(200'000, 64, Dtype::float64), Dtype::float64}, 3, 2);
  problem.parameters.tuning.batch_rows = 1000;
  problem.parameters.tuning.keep_resident = false;
  const MatrixView rows = problem.rows.view();
  const Pin pin({static_cast<const std::byte*>(rows.data), rows.bytes()});
  const std::uint64_t before = runtime().task_counts().cuda;
  EXPECT_TRUE(same(predict(problem), reference_predict(problem)));
  EXPECT_LT(runtime().task_counts().cuda - before, 200U);
  EXPECT_TRUE(same(on_gpu(fit, problem), reference_fit(problem)));
}

TEST_F(Gpu, LargePageableInputIsStaged) {
  Problem problem = Problem::spaced({blobs(140'001, 64, Dtype::float64), Dtype::float64}, 3, 1);
  const Outcome fitted = reference_fit(problem);
  const Outcome predicted = reference_predict(problem);
  const MatrixView rows = problem.rows.view();
  const auto is_staged = [&] {
    return Staging::pays_for(runtime(), {static_cast<const std::byte*>(rows.data), rows.bytes()});
  };
  if (runtime().ranks().size() > 1 || !is_staged()) GTEST_SKIP() << "this rank would pin";
  problem.parameters.on_progress = [&](const auto&) { EXPECT_TRUE(is_staged()) << "it is pinned"; };
  for (const std::size_t batch_rows : {0, 30'011}) {
    problem.parameters.tuning.batch_rows = batch_rows;
    EXPECT_TRUE(same(on_gpu(fit, problem), fitted));
    EXPECT_TRUE(same(on_gpu(predict, problem), predicted));
  }
}

// The host writes megabytes of centroids while the GPU is ready to fetch them.
TEST_F(Gpu, ManyLongCentroidsArePlacedOnEmptyClusters) {
  Problem problem = Problem::spaced({blobs(900, 1000), Dtype::float32}, 300, 2);
  std::fill(problem.start.begin() + 150 * 1000, problem.start.end(), 1e3);
  check_both_routes(std::move(problem));
}

TEST_F(Gpu, SumsWiderThanGuessedAreGivenRoom) {
  Matrix rows = blobs(10'000, 48, Dtype::float64);
  rows[9'999][3] = 1e-200;
  Problem problem = Problem::spaced({std::move(rows), Dtype::float64}, 600, 1);
  problem.parameters.tuning.gpu_memory = 24 << 20;
  EXPECT_TRUE(same(on_gpu(fit, problem), reference_fit(problem)));
  problem.parameters.tuning.gpu_memory = 8 << 20;
  EXPECT_TRUE(fit_refuses(problem, {"--gpu-memory"}));
  problem.start.clear();
  problem.parameters.tuning.gpu_memory = 20 << 20;
  EXPECT_TRUE(fit_refuses(problem, {"--gpu-memory"}));
  problem.parameters.tuning.gpu_memory = 70 << 20;
  EXPECT_TRUE(belongs_to_centroids(on_gpu(fit, problem), problem));
}

TEST_F(Gpu, ACapTooSmallForTheModelIsRefused) {
  Problem problem = Problem::spaced({blobs(1000, 256), Dtype::float32}, 500, 1);
  problem.parameters.tuning.gpu_memory = 64 << 10;
  EXPECT_TRUE(fit_refuses(problem));
  EXPECT_TRUE(predict_refuses(problem));
  problem.parameters.tuning.gpu_memory = 0;
  EXPECT_TRUE(same(on_gpu(fit, problem), reference_fit(problem)));
}

class LargeGpuMemory : public Gpu, public testing::WithParamInterface<Dtype> {
 protected:
  static constexpr std::size_t input_bytes = 60'000'000;
  static constexpr std::size_t columns = 96;

  static Problem sixty_megabytes() {
    const Dtype dtype = GetParam();
    const std::size_t rows = input_bytes / columns / size_of(dtype);
    return Problem::spaced({blobs(rows, columns, dtype), dtype}, 24, 4);
  }

  /// From room for all rows down to room for only some of their shadows.
  static void check_under_caps(Outcome (*call)(const Problem&), Problem& problem,
                               const Outcome& expected) {
    for (const std::size_t percent : {120, 80, 40, 15}) {
      SCOPED_TRACE("a cap of " + std::to_string(percent) + "% of the input");
      problem.parameters.tuning.gpu_memory = input_bytes / 100 * percent;
      EXPECT_TRUE(same(on_gpu(call, problem), expected));
    }
  }
};

TEST_P(LargeGpuMemory, Fit) {
  Problem problem = sixty_megabytes();
  problem.parameters.distances = false;
  const Outcome expected = reference_fit(problem);
  check_under_caps(fit, problem, expected);
  for (const unsigned prefetch : {0, 3}) {
    SCOPED_TRACE("prefetch " + std::to_string(prefetch));
    problem.parameters.tuning.prefetch = prefetch;
    check_under_caps(fit, problem, expected);
  }
}

TEST_P(LargeGpuMemory, WeightsDistancesAndAnEmptyCluster) {
  Problem problem = sixty_megabytes();
  Random random(7);
  problem.weights = tabulate(problem.rows.view().rows, 1, [&](std::size_t row, auto) {
                      return row % 9 == 0 ? 0 : random.uniform(0, 3);
                    }).values;
  problem.start.back() = 1e6;
  problem.parameters.tol = 1e-4;
  check_under_caps(fit, problem, reference_fit(problem));
}

TEST_P(LargeGpuMemory, Seeding) {
  Problem problem = sixty_megabytes();
  problem.start.clear();
  for (const kmeans::Init init : all_inits) {
    problem.parameters.init = init;
    problem.parameters.tuning.gpu_memory = 0;
    const Outcome uncapped = on_gpu(fit, problem);
    EXPECT_TRUE(belongs_to_centroids(uncapped, problem));
    check_under_caps(fit, problem, uncapped);
  }
}

TEST_P(LargeGpuMemory, Predict) {
  Problem problem = sixty_megabytes();
  check_under_caps(predict, problem, reference_predict(problem));
}

// One large value in a row coarsens all its others when it is packed.
TEST_F(Gpu, PackedShadowsKeepTheirProof) {
  for (const std::size_t columns : {48, 200}) {
    Matrix rows = blobs(6'000'000 / columns, columns);
    for (std::size_t row = 0; row < rows.rows(); row += 7) rows[row][row % columns] *= 30;
    rows[rows.rows() - 5][0] = 9.97e36;
    Problem problem = Problem::spaced({std::move(rows), Dtype::float32}, 40, 3);
    problem.parameters.tuning.gpu_memory = 7 << 20;
    EXPECT_TRUE(same(on_gpu(fit, problem), reference_fit(problem)));
  }
}

INSTANTIATE_TEST_SUITE_P(, LargeGpuMemory,
                         testing::Values(Dtype::float32, Dtype::float64, Dtype::uint8),
                         [](const auto& tested) { return name_of(tested.param); });

}  // namespace
}  // namespace starmeans::test
