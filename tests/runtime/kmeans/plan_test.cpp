#include "runtime/kmeans/plan.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "codelets/kmeans/pack.hpp"
#include "tests/support/problem.hpp"

// Planning is a pure function, so these tests cover machines that they do not run on.
namespace starmeans::test {
namespace {

using kmeans::BatchPlan;
using kmeans::Job;
using kmeans::Plan;
using kmeans::Resources;
using kmeans::ShadowHome;

constexpr std::size_t gibibyte = std::size_t{1} << 30;

Job float_job(std::size_t rows, std::uint32_t columns, std::uint32_t clusters) {
  return {rows, columns * sizeof(float), sizeof(std::int32_t), {clusters, columns}, 1 << 26};
}

Resources machine_with(std::size_t gpus, std::size_t budget) {
  return {16, std::vector<kmeans::GpuResources>(gpus, {budget, 132}), true, 8 * gibibyte};
}

void expect_sound(const Plan& plan, const Job& job, const Resources& resources) {
  std::size_t next_row = 0;
  std::size_t on_host = 0;
  std::vector<std::size_t> on_gpu(resources.gpus.size(), job.model_bytes);
  for (const BatchPlan& batch : plan.batches) {
    EXPECT_EQ(batch.first_row, next_row);
    EXPECT_TRUE(batch.rows > 0 && batch.rows <= plan.batch_rows);
    next_row += batch.rows;
    const std::size_t values = batch.rows * job.row_bytes;
    const std::size_t shadow =
        kmeans::shadow_bytes(static_cast<std::uint32_t>(batch.rows), job.model.columns);
    EXPECT_LE(values, UINT32_MAX);
    EXPECT_LE(shadow, UINT32_MAX);
    if (batch.shadow == ShadowHome::host) {
      on_host += kmeans::packed_bytes(static_cast<std::uint32_t>(batch.rows), job.model.columns);
    }
    if (!batch.is_resident()) continue;
    on_gpu.at(batch.place.gpu) += batch.rows * job.side_bytes + (batch.keeps_rows ? values : 0) +
                                  (batch.shadow == ShadowHome::gpu ? shadow : 0);
  }
  EXPECT_EQ(next_row, job.rows);
  EXPECT_LE(on_host, resources.spare_host_bytes);
  for (std::size_t gpu = 0; gpu < on_gpu.size(); ++gpu) {
    EXPECT_LE(on_gpu[gpu], resources.gpus[gpu].budget);
  }
}

TEST(Planning, CoversTheRowsOnceWithinTheBudgets) {
  for (const Job& job : {float_job(0, 3, 2), float_job(1, 1, 1), float_job(1000003, 17, 70),
                         float_job(30000001, 768, 4096), float_job(5000000001, 2, 8),
                         float_job(3001, kmeans::max_columns, 2)}) {
    for (const std::size_t gpus : {0, 1, 2, 8}) {
      for (const std::size_t budget : {4 * gibibyte, 78 * gibibyte}) {
        SCOPED_TRACE(testing::Message() << job.rows << " rows, " << gpus << " GPUs of " << budget);
        Resources resources = machine_with(gpus, budget);
        if (gpus > 1) resources.gpus.front().budget *= 2;
        expect_sound(plan_batches(job, resources, {}), job, resources);
      }
    }
  }
}

TEST(Planning, UsesEveryGpu) {
  for (const std::size_t gpus : {1, 2, 8}) {
    for (const std::size_t budget : {gibibyte, 78 * gibibyte}) {
      std::set<int> used;
      const Plan plan =
          plan_batches(float_job(20000000, 128, 1024), machine_with(gpus, budget), {});
      for (const BatchPlan& batch : plan.batches) used.insert(batch.place.gpu);
      EXPECT_EQ(used.size(), gpus);
      EXPECT_EQ(*used.begin(), 0);
      EXPECT_EQ(*used.rbegin(), static_cast<int>(gpus) - 1);
    }
  }
}

TEST(Planning, KeepsWhatFitsUnlessAskedNotTo) {
  const Job job = float_job(1000000, 64, 256);
  for (const bool keep : {true, false}) {
    const Plan plan = plan_batches(job, machine_with(2, 78 * gibibyte), {.keep_resident = keep});
    EXPECT_FALSE(plan.batches.empty());
    for (const BatchPlan& batch : plan.batches) EXPECT_EQ(batch.is_resident(), keep);
  }
}

TEST(Planning, FollowsTheAskedBatchSize) {
  const Job job = float_job(10000, 64, 256);
  for (const std::size_t gpus : {0, 2}) {
    const Resources resources = machine_with(gpus, gibibyte);
    const Plan plan = plan_batches(job, resources, {.batch_rows = 777});
    EXPECT_EQ(plan.batch_rows, 777U);
    expect_sound(plan, job, resources);
  }
}

TEST(Planning, PacksPassingShadowsOnlyOfPinnedRows) {
  const Job job = float_job(10'000'000, 256, 1024);
  Resources resources = machine_with(1, gibibyte);
  const auto packs = [&](const Plan& plan) {
    return std::ranges::count(plan.batches, ShadowHome::host, &BatchPlan::shadow) > 0;
  };
  const Plan pinned = plan_batches(job, resources, {});
  EXPECT_TRUE(packs(pinned));
  resources.rows_pinned = false;
  const Plan pageable = plan_batches(job, resources, {});
  EXPECT_FALSE(packs(pageable));
  EXPECT_GT(pageable.batch_rows, pinned.batch_rows);
}

TEST(Planning, RefusesBatchesThatWouldFillHostMemory) {
  const Job job = float_job(10000000, 64, 256);
  const Resources resources = machine_with(0, 0);
  EXPECT_TRUE(
      refuses([&] { plan_batches(job, resources, {.batch_rows = 199}); }, {"--batch-rows to 200"}));
  EXPECT_EQ(plan_batches(job, resources, {.batch_rows = 200}).batches.size(), 50000U);
}

TEST(Planning, RefusesABudgetTooSmallOnAnyGpu) {
  const Job job = float_job(1000000, 64, 256);
  for (const std::size_t budget : {std::size_t{0}, job.model_bytes / 2, job.model_bytes + 100}) {
    Resources resources = machine_with(2, 78 * gibibyte);
    resources.gpus.back().budget = budget;
    EXPECT_TRUE(refuses([&] { plan_batches(job, resources, {}); }, {"--gpu-memory"}));
  }
}

}  // namespace
}  // namespace starmeans::test
