#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <set>
#include <stdexcept>

#include "runtime/core/error.hpp"
#include "runtime/core/task.hpp"
#include "runtime/kmeans/random.hpp"
#include "tests/runtime/cpd/cases.hpp"
#include "tests/runtime/io/files.hpp"

namespace starmeans::test {
namespace {

using cpd::Exchange;

int size() { return runtime().ranks().size(); }

std::vector<std::int32_t> random_ranks(std::size_t count, std::uint64_t seed) {
  std::vector<std::int32_t> ranks;
  while (ranks.size() < count) {
    ranks.push_back(static_cast<std::int32_t>(kmeans::Random(seed).bits(ranks.size()) % size()));
  }
  return ranks;
}

class SpreadRows : public testing::Test {
 protected:
  static constexpr unsigned rank = 5;
  static constexpr std::uint64_t order = 4;

  cpd::Result run(const cpd::Distribution& distribution, Dtype dtype = Dtype::float64) {
    auto [result, model] = decompose(
        tensor, start, {.rank = rank, .max_iter = 2, .dtype = dtype, .distribution = distribution});
    expect_near(model, expected, dtype == Dtype::float64 ? 1e-9 : 1e-3);
    std::set<std::vector<std::uint32_t>> distinct;
    for (auto at = tensor.indices.begin(); at != tensor.indices.end(); at += order) {
      distinct.emplace(at, at + order);
    }
    EXPECT_EQ(result.nonzeros, distinct.size());
    EXPECT_EQ(result.duplicates, tensor.values.size() - distinct.size());
    return std::move(result);
  }

  SparseTensor tensor = skewed_tensor({90, 5, 400, 31}, 1500);
  Factors start = random_factors(tensor.sizes, rank);
  CpModel expected = reference::cp_als(tensor, start, 2);
  std::vector<std::int32_t> at_random =
      random_ranks(own_share(tensor).values.size(), runtime().ranks().rank());
};

TEST_F(SpreadRows, SendsAsManyMessagesAsTheFormulaSays) {
  const auto ranks = static_cast<std::uint64_t>(size());
  // With ranks beyond a power of two, their partners send one more message in each all-reduce.
  const std::uint64_t all_reduces =
      (2 * order + 1) * (std::bit_width(ranks) - (std::has_single_bit(ranks) ? 1 : 0));
  const std::uint64_t to_all = all_reduces + 2 * order * (ranks - 1);
  EXPECT_EQ(run({.exchange = Exchange::embedded}).volume.messages, all_reduces);
  EXPECT_EQ(run({.exchange = Exchange::all_to_all}).volume.messages, to_all);
  const std::uint64_t direct = run({.exchange = Exchange::point_to_point}).volume.messages;
  EXPECT_LE(direct, to_all);
  EXPECT_EQ(direct > all_reduces, ranks > 1);
}

TEST_F(SpreadRows, TakesAnyPartitionOwnersAndPositions) {
  cpd::Distribution given{.nonzero_ranks = at_random};
  for (std::size_t mode = 0; mode < order; ++mode) {
    given.owners.push_back(random_ranks(tensor.sizes[mode], mode));
    std::vector<std::int32_t>& positions = given.positions.emplace_back(size());
    std::iota(positions.rbegin(), positions.rend(), 0);
    std::rotate(positions.begin(), positions.begin() + mode % size(), positions.end());
  }
  for (const Exchange exchange : {Exchange::embedded, Exchange::point_to_point}) {
    given.exchange = exchange;
    run(given);
  }
  run({.owner_rule = cpd::OwnerRule::spread}, Dtype::float32);
}

TEST_F(SpreadRows, WorksWhenOneRankHasEverythingAndAnotherOwnsIt) {
  const std::vector<std::int32_t> last(at_random.size(), size() - 1);
  cpd::Distribution given{.nonzero_ranks = last, .exchange = Exchange::embedded};
  for (const std::uint64_t rows : tensor.sizes) given.owners.emplace_back(rows, 0);
  run(given);
}

TEST(SpreadVolume, IsLowerWithSlicesTogetherAndOwnersAmongUsers) {
  if (size() == 1) GTEST_SKIP() << "one rank sends nothing";
  const SparseTensor tensor = skewed_tensor({300, 4000, 40}, 20'000);
  const auto bytes = [&](cpd::Distribution distribution) {
    distribution.exchange = Exchange::point_to_point;
    return decompose(tensor, {}, {.max_iter = 1, .distribution = distribution})
        .result.volume.total_bytes;
  };
  const auto at_random = random_ranks(own_share(tensor).values.size(), runtime().ranks().rank());
  const std::uint64_t built_in = bytes({});
  EXPECT_LT(3 * built_in, bytes({.nonzero_ranks = at_random}));
  EXPECT_LT(2 * built_in, bytes({.owner_rule = cpd::OwnerRule::spread}));
}

TEST(SpreadVolume, IsEvenWhereEveryRankUsesTheRowsOfAShortMode) {
  const auto rows = static_cast<std::uint64_t>(size());
  const SparseTensor tensor = skewed_tensor({rows, rows, 4000}, 30'000);
  const auto bytes = [&](std::vector<std::vector<std::int32_t>> owners) {
    const std::vector<std::int32_t> by_slice = [&] {
      const cpd::TensorView own = own_share(tensor);
      std::vector<std::int32_t> ranks(own.values.size());
      for (std::size_t at = 0; at < ranks.size(); ++at) ranks[at] = own.indices[3 * at + 2] % rows;
      return ranks;
    }();
    const cpd::Distribution distribution{.nonzero_ranks = by_slice,
                                         .owners = std::move(owners),
                                         .exchange = Exchange::point_to_point};
    return decompose(tensor, {}, {.max_iter = 1, .distribution = distribution}).result.volume.bytes;
  };
  std::vector<std::vector<std::int32_t>> in_turn;
  for (const std::uint64_t count : tensor.sizes) {
    std::vector<std::int32_t>& owners = in_turn.emplace_back(count);
    for (std::size_t row = 0; row < count; ++row) owners[row] = row % rows;
  }
  EXPECT_EQ(bytes({}), bytes(in_turn));
}

TEST(SpreadVolume, DecidesTheExchange) {
  if (size() < 3) GTEST_SKIP() << "no row needs a relay";
  EXPECT_EQ(decompose(skewed_tensor({30, 20, 25}, 900), {}, {.max_iter = 1}).result.exchange,
            Exchange::embedded);
  // Many long rows, most of which would pass through a relay.
  const SparseTensor tensor = skewed_tensor({9000, 9000, 9000}, 60'000);
  const auto at_random = random_ranks(own_share(tensor).values.size(), runtime().ranks().rank());
  const cpd::Distribution scattered{at_random, cpd::OwnerRule::spread};
  EXPECT_EQ(
      decompose(tensor, {}, {.rank = 48, .max_iter = 1, .distribution = scattered}).result.exchange,
      Exchange::point_to_point);
}

class Refusals : public testing::Test {
 protected:
  auto run(const cpd::Parameters& parameters = {}, const Factors& start = {}) {
    return [=, this] { decompose(tensor, start, parameters); };
  }

  SparseTensor tensor = skewed_tensor({30, 20, 25}, 900);
};

TEST_F(Refusals, NameTheBadNonzero) {
  tensor.values.back() = std::numeric_limits<double>::quiet_NaN();
  EXPECT_TRUE(refuses(run(), {"nonzero", "nan"}));
  tensor.values.back() = 1;
  tensor.indices.back() = 25;
  EXPECT_TRUE(refuses(run(), {"index 25 in mode 3", "25 rows"}));
}

TEST_F(Refusals, CoverTensorsWithNothingToFit) {
  std::ranges::fill(tensor.values, 0);
  EXPECT_TRUE(refuses(run(), {"every value", "is 0"}));
  tensor = {{3, 3, 3}};
  EXPECT_TRUE(refuses(run(), {"no nonzeros"}));
  tensor = skewed_tensor({3, 3}, 9);
  EXPECT_TRUE(refuses(run(), {"2 modes", "3 to 8"}));
}

TEST_F(Refusals, CoverFactorsThatCannotFit) {
  tensor.sizes[1] = 4'000'000'000;
  EXPECT_TRUE(refuses(run({.rank = 1000}), {"4000000000", "GB"}));
}

TEST_F(Refusals, CoverBadParameters) {
  EXPECT_TRUE(refuses(run({.rank = 0}), {"rank is 0"}));
  EXPECT_TRUE(refuses(run({.max_iter = 0}), {"max_iter"}));
  EXPECT_TRUE(refuses(run({.dtype = Dtype::float16}), {"dtype"}));
  EXPECT_TRUE(refuses(run({}, random_factors(tensor.sizes, 3)), {"start of mode 1", "rows of 16"}));
  Factors dead = random_factors(tensor.sizes, 16);
  std::ranges::fill(dead[1], 0);
  EXPECT_TRUE(refuses(run({}, dead), {"mode 2", "stay zero"}));
  const std::vector<std::int32_t> beyond(own_share(tensor).values.size(), size());
  EXPECT_TRUE(refuses(run({.distribution = {.nonzero_ranks = beyond}}), {"names rank"}));
  if (size() == 1) return;
  EXPECT_TRUE(refuses(run({.rank = 2U + runtime().ranks().rank()}), {"different"}));
}

TEST_F(Refusals, LetOneRankInterruptAll) {
  unsigned last = 0;
  const auto progress = [&](unsigned iteration, double /*fit*/) {
    last = iteration;
    if (iteration == 2 && runtime().ranks().rank() == size() - 1) throw InputError("enough");
  };
  EXPECT_TRUE(refuses(run({.max_iter = 50, .tol = 0, .progress = progress}), {"enough"}));
  EXPECT_EQ(last, 2U);
}

TEST_F(Refusals, EndAllRanksWhenATaskFailsOnOne) {
  const auto progress = [&](unsigned iteration, double /*fit*/) {
    if (iteration != 2 || runtime().ranks().rank() != size() - 1) return;
    Task(Place::cores()).call([] { throw InputError("broken"); }).submit();
  };
  EXPECT_TRUE(refuses(run({.max_iter = 1'000'000, .tol = 0, .progress = progress}), {"broken"}));
  run()();
}

}  // namespace
}  // namespace starmeans::test
