#include <sys/resource.h>

#include <array>
#include <ranges>
#include <vector>

#include "runtime/collective/window.hpp"
#include "runtime/core/gpu_memory.hpp"
#include "runtime/gemm/rank_graph.hpp"
#include "tests/runtime/gemm/matrices.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

using collective::Window;
using gemm::Cut;
using gemm::Grid;
using gemm::Pace;
using gemm::Schedule;

constexpr Shape cube{32768, 32768, 32768};
constexpr Shape tall{1 << 20, 512, 512};
constexpr Shape deep{1024, 1024, 1 << 20};

Schedule schedule_for(Shape shape, std::size_t ranks, Cut cut = Cut::bands) {
  return plan_schedule(even_bands(shape, cut, ranks));
}

std::array<int, 3> grid_for(Shape shape, std::size_t ranks) {
  const Grid grid = schedule_for(shape, ranks).grid();
  return {grid.rows, grid.columns, grid.layers};
}

TEST(Grids, MoveTheFewestElements) {
  EXPECT_EQ(grid_for(cube, 1), (std::array{1, 1, 1}));
  EXPECT_EQ(grid_for(cube, 3), (std::array{1, 3, 1}));
  EXPECT_EQ(grid_for(cube, 4), (std::array{2, 2, 1}));
  EXPECT_EQ(grid_for(cube, 64), (std::array{4, 4, 4}));
  EXPECT_EQ(grid_for(tall, 4), (std::array{4, 1, 1}));
  EXPECT_EQ(grid_for({512, 1 << 20, 512}, 4), (std::array{1, 4, 1}));
  EXPECT_EQ(grid_for(deep, 4), (std::array{1, 1, 4}));
}

TEST(Grids, LeaveBInPlaceForTheGpusOfOneHost) {
  const Schedule schedule = plan_schedule(even_bands(cube, Cut::bands, 4), true);
  EXPECT_EQ(schedule.grid().columns, 4);
  EXPECT_FALSE(schedule.pace(true, 4).by_panels);
  for (int rank = 0; rank < 4; ++rank) EXPECT_EQ(schedule.buffered(gemm::of_b, rank).size(), 0U);
  EXPECT_EQ(plan_schedule(even_bands(tall, Cut::bands, 4), true).grid().rows, 4);
  EXPECT_EQ(plan_schedule(even_bands(deep, Cut::bands, 4), true).grid().layers, 4);
}

TEST(Grids, WeighWhatPassesInOneTurnAsWhatStays) {
  for (const std::size_t ranks : {3, 4}) {
    const Grid grid = plan_schedule(even_bands({24, 24, 1200}, Cut::bands, ranks), true).grid();
    EXPECT_EQ(grid.layers, ranks);
  }
}

TEST(Grids, NeverMoveMoreThanThePlainScheme) {
  constexpr std::array<std::size_t, 7> sides{24, 120, 1200, 3000, 5000, 40'000, 1'000'000};
  for (const auto [m, n, k] : std::views::cartesian_product(sides, sides, sides)) {
    for (const std::size_t ranks : {2, 3, 4, 8}) {
      EXPECT_LE(
          plan_schedule(even_bands({m, n, k}, Cut::bands, ranks), true).elements_between_ranks(),
          (ranks - 1) * m * k)
          << m << " x " << n << " x " << k << " on " << ranks;
    }
  }
}

TEST(Grids, TakeSlabsWhereOnlyCIsSmall) {
  EXPECT_EQ(plan_cut(deep, 2), Cut::slabs);
  EXPECT_EQ(schedule_for(deep, 4, Cut::slabs).elements_between_ranks(), 3 * deep.m * deep.n);
  EXPECT_EQ(plan_cut(deep, 1), Cut::bands);
  EXPECT_EQ(plan_cut(cube, 4), Cut::bands);
  EXPECT_EQ(plan_cut(tall, 4), Cut::bands);
}

TEST(Grids, NeedLittleMemoryBesideTheBands) {
  for (const Shape shape : {cube, tall, deep}) {
    const Schedule schedule = schedule_for(shape, 4);
    const std::size_t passed = (shape.m * shape.k + shape.k * shape.n + shape.m * shape.n) / 4;
    EXPECT_LT(gemm::Buffers(schedule, schedule.pace(false, 4), 2).size(), passed / 2);
    EXPECT_LT(gemm::Buffers(schedule, schedule.pace(true, 4), 1).size(), passed);
  }
  EXPECT_FALSE(schedule_for(cube, 4).pace(true, 4).by_panels);
  EXPECT_TRUE(schedule_for(deep, 4).pace(true, 4).by_panels);
}

TEST(Grids, LetEachRankBeginWithItsOwnRows) {
  for (const int ranks : {2, 4}) {
    const Schedule schedule = schedule_for(cube, ranks);
    const Pace pace = schedule.pace(true, 4);
    for (int rank = 0; rank < ranks; ++rank) {
      EXPECT_EQ(
          schedule.used(gemm::of_a, rank, pace, schedule.first_own_piece(rank, pace)).rows.first,
          schedule.held(gemm::of_a, rank).rows.first);
    }
  }
}

/// Small products would take one turn on one grid.
void expect_reference(Grid grid, Pace pace, std::size_t ahead, Shape shape, Orders orders,
                      bool is_even = true) {
  gemm::Parameters parameters{.alpha = -2, .beta = orders.gap == 0 ? 0 : 0.5};
  parameters.cpu_share = ahead > 1 ? 1 : 0.3 * static_cast<double>(orders.gap);
  Operands<float> operands(shape, orders);
  if (!is_even) {
    // The first rank has no rows, and the last no columns.
    const auto others = static_cast<std::size_t>(runtime().ranks().size() - 1);
    const auto rank = static_cast<std::size_t>(runtime().ranks().rank());
    operands.rows = rank == 0 ? gemm::Range{} : gemm::even_part(shape.m, others, rank - 1);
    operands.columns =
        rank == others ? gemm::Range{shape.n, 0} : gemm::even_part(shape.n, others, rank);
  }
  operands.maker = [&](const gemm::Product<float>& own) {
    const Awake awake(runtime());
    const Schedule schedule(gather_bands(runtime().ranks(), own, parameters), grid);
    gemm::Counts counts;
    multiply_across_ranks(runtime(), schedule, {schedule, pace, ahead}, own, parameters, counts);
    runtime().check();
    std::size_t bytes = 0;
    for (const auto each : runtime().ranks().gather(counts.bytes_between_ranks)) bytes += each;
    EXPECT_EQ(bytes, schedule.elements_between_ranks() * sizeof(float));
  };
  EXPECT_TRUE(operands.matches_reference(parameters))
      << grid.rows << " x " << grid.columns << " x " << grid.layers << ", " << pace.turns
      << " turns";
}

void expect_reference_on_every_grid() {
  const int ranks = runtime().ranks().size();
  std::size_t count = 0;
  const auto next_orders = [&] { return all_orders()[3 * count++ % 8]; };
  for (int layers = 1; layers <= ranks; ++layers) {
    for (int rows = 1; rows * layers <= ranks; ++rows) {
      if (ranks % (rows * layers) != 0) continue;
      const Grid grid{rows, ranks / rows / layers, layers};
      expect_reference(grid, {5, false}, 1, {9, 267, 33}, next_orders());
      if (ranks > 1) expect_reference(grid, {4, false}, 1, {61, 67, 33}, next_orders(), false);
      expect_reference(grid, {3, true}, 1, {43, 3, 50}, next_orders());
      expect_reference(grid, {7, true}, 2, {21, 19, 2001}, next_orders());
    }
  }
}

TEST(ProductOnRanks, IsRightOnEveryGridAtEveryPace) { expect_reference_on_every_grid(); }

TEST(ProductOnRanks, GoesByPostIfARankMayNotShareMemory) {
  const Awake awake(runtime());
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
  if (runtime().ranks().rank() == 0) setrlimit(RLIMIT_FSIZE, &none);
  Window& window = runtime().kept<Window>() = Window(runtime().ranks(), 1 << 20);
  setrlimit(RLIMIT_FSIZE, &usual);
  expect_reference_on_every_grid();
  EXPECT_EQ(window.joins_all(), runtime().ranks().size() == 1);
  window = {};
}

TEST(ProductOnRanks, KeepsItsBuffersPinnedForTheNextCall) {
  if (runtime().ranks().size() == 1) GTEST_SKIP() << "one rank has none";
  const Window& window = runtime().kept<Window>() = {};
  Operands<float> operands({2000, 2000, 600});
  operands.multiply({.cpu_share = 0});
  ASSERT_GT(window.bytes(), 0U);
  const Window first = window;
  const int rank = runtime().ranks().rank();
  EXPECT_TRUE(runtime().gpus() == 0 || is_pinned(static_cast<std::byte*>(first.of(rank))));
  operands.multiply({.cpu_share = 0});
  EXPECT_EQ(window.of(rank), first.of(rank));
}

TEST(ProductOnRanks, GivesTheSameBitsAgain) {
  Operands<float> operands({24, 24, 140'000}, {.b = Order::column_major});
  operands.multiply();
  const std::vector<float> first = operands.c.values;
  EXPECT_TRUE(operands.multiply({.check = true}).check->passed());
  EXPECT_EQ(operands.c.values, first);
}

}  // namespace
}  // namespace starmeans::test
