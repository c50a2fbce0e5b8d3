#include "runtime/gemm/plan.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>
#include <vector>

#include "runtime/gemm/walk.hpp"

namespace starmeans::gemm {
namespace {

constexpr Shape large{32768, 32768, 32768};
constexpr Shape tall{1 << 20, 512, 512};
constexpr Shape deep{1024, 1024, 1 << 20};
constexpr std::size_t gigabyte = 1'000'000'000;

std::size_t uploads(Shape shape, const GpuPlan& plan, Route route = Route::back_and_forth) {
  return Uploads(plan).of(shape, nullptr, route);
}

/// Each tile of C must get each panel once, between its beginning and its end, and keep its slot.
void expect_whole_product(Shape shape, const GpuPlan& plan, Route route) {
  Slots<std::set<std::size_t>> open(plan.c_slots);
  std::set<TileKey> ended;
  std::map<TileKey, std::size_t> depth;
  std::size_t entries = 0;
  for (Walk walk(shape, plan, route); const auto step = walk.next();) {
    const TileKey key{nullptr, step->rows.first, step->columns.first};
    const auto [panels, slot, is_new] = open.use(key);
    ASSERT_EQ(is_new, step->begins_tile);
    ASSERT_LT(slot, plan.c_slots);
    if (is_new) panels.clear();
    ASSERT_TRUE(panels.insert(step->inner.first).second);
    ASSERT_EQ((depth[key] += step->inner.count) == shape.k, step->ends_tile);
    if (!step->ends_tile) continue;
    ASSERT_TRUE(ended.insert(key).second);
    entries += step->rows.count * step->columns.count;
  }
  EXPECT_EQ(entries, shape.m * shape.n);
}

TEST(GpuPlans, FitTheBudgetAndCoverTheProduct) {
  for (const Shape shape : {Shape{1, 1, 1}, Shape{5, 700, 33}, Shape{301, 199, 257},
                            Shape{3, 2, 9001}, Shape{5000, 4099, 3001}, large, tall, deep}) {
    for (const std::size_t budget :
         {std::size_t{8192}, gigabyte / 5000, gigabyte / 10, 2 * gigabyte, 70 * gigabyte}) {
      for (const bool splits : {false, true}) {
        const std::size_t element = splits ? 4 : 8;
        const auto plan = plan_gpu({shape, element, budget, splits});
        ASSERT_TRUE(plan) << shape.m << ' ' << budget;
        EXPECT_LE(plan->bytes(element), budget);
        if (shape.flops() / plan->tile.flops() > 3000) continue;
        expect_whole_product(shape, *plan, splits ? Route::mirrored : Route::back_and_forth);
      }
    }
  }
}

TEST(GpuPlans, RefuseABudgetThatHoldsNoTiles) { EXPECT_FALSE(plan_gpu({large, 8, 1000})); }

TEST(GpuPlans, SendWhatFitsOnlyOnce) {
  for (const Shape shape : {large, tall, deep, Shape{512, 1 << 20, 512}, Shape{4096, 4096, 4096}}) {
    const GpuPlan plan = *plan_gpu({shape, 4, 70 * gigabyte, true});
    EXPECT_EQ(uploads(shape, plan), (shape.m + shape.n) * shape.k) << shape.m;
  }
}

TEST(GpuPlans, SplitTheInnerDimensionWhenBandsDoNotFit) {
  const GpuPlan plan = *plan_gpu({large, 4, 2 * gigabyte, true});
  EXPECT_TRUE(plan.splits);
  EXPECT_LT(plan.tile.k, large.k);
  // Whole bands of B would take 8 rounds or more.
  EXPECT_LE(uploads(large, plan), 6 * large.m * large.k);
}

TEST(GpuPlans, CopyLongLinesOfALargeMatrix) {
  for (const std::size_t element : {4, 8}) {
    const GpuPlan plan = *plan_gpu({large, element, 2 * gigabyte, element == 4});
    EXPECT_GE(plan.tile.k * element, 8192U);
    EXPECT_GE(plan.tile.n * element, 32768U);
  }
}

TEST(GpuPlans, CopyLongLinesInWholePages) {
  for (const std::size_t element : {4, 8}) {
    const Shape rest = shape_on_gpu(deep, 0.052, 1);
    EXPECT_EQ(plan_gpu({rest, element, 70 * gigabyte, element == 4})->tile.k * element % 4096, 0U);
  }
}

TEST(Walks, ReuseTheLastBandOfEachRound) {
  const Shape shape{40, 30, 10};
  const GpuPlan bands{.tile = {10, 10, 10}, .a_slots = 1, .b_slots = 1, .c_slots = 1};
  EXPECT_EQ(uploads(shape, bands, Route::plain), (3 * 4 + 3) * 100U);
  EXPECT_EQ(uploads(shape, bands), (3 * 4 - 2 + 3) * 100U);

  Uploads recurring(bands);
  const std::size_t first = recurring.of(shape, &shape, Route::back_and_forth);
  EXPECT_EQ(recurring.of(shape, &shape, Route::mirrored), first - 100);
}

TEST(CorePlans, KeepEveryCoreBusy) {
  for (const std::size_t cores : {1, 2, 13, 16}) {
    for (const Shape shape : {large, tall, deep, Shape{8, 8, 1 << 24}}) {
      const Shape parts = plan_cores(shape, cores);
      EXPECT_EQ(parts.m * parts.n * parts.k % cores, 0U);
    }
  }
  EXPECT_GE(plan_cores({8, 8, 1 << 24}, 16).k, 16U);
  const Shape tiny = plan_cores({10, 10, 10}, 16);
  EXPECT_EQ(tiny.m * tiny.n * tiny.k, 1U);
}

TEST(CorePlans, ShareWhereItPays) {
  const auto share = [](Shape shape, std::size_t gpus, std::size_t cores) {
    return plan_cpu_share({shape, 4, 70 * gigabyte}, gpus, cores);
  };
  EXPECT_EQ(share(large, 0, 14), 1);
  EXPECT_EQ(share(large, 1, 14), 0);
  EXPECT_EQ(share({50, 50, 50}, 1, 14), 1);
  EXPECT_EQ(share({50, 50, 50}, 1, 0), 0);
  EXPECT_GT(share(tall, 1, 14), 0.03);
  EXPECT_LT(share(tall, 1, 14), 0.2);
  EXPECT_EQ(share({512, 512, 65536}, 1, 14), 0);
  EXPECT_GT(share(deep, 1, 14), 0.03);
  EXPECT_EQ(shape_on_cores(deep, 0.25).k, deep.k / 4);
  EXPECT_EQ(shape_on_gpu(deep, 0.25, 2).m, deep.m / 2);
  EXPECT_EQ(cut_for_gpus(1'048'576, 0.05), 1'048'576U - 204 * 256);
  EXPECT_EQ(cut_for_gpus(1'000'003, 1), 0U);
  EXPECT_LE(cut_for_gpus(524'287, 0.25), cut_for_gpus(524'288, 0.25));
  EXPECT_EQ(cut_for_gpus(33, 0.3), 24U);
}

}  // namespace
}  // namespace starmeans::gemm
