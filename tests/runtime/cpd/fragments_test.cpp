#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/collective/row_exchange.hpp"
#include "tests/runtime/cpd/cases.hpp"

namespace starmeans::test {
namespace {

/// Every rank has a copy of every row. The sums alone fill more than a fragment.
TEST(SpreadFragments, AddUpToTheirMessage) {
  const Awake awake(runtime());
  const Ranks& ranks = runtime().ranks();
  constexpr std::uint32_t rows = 9000;
  constexpr RowFormat format{Dtype::float32, 13};
  std::vector<SharedRow> copies;
  for (std::uint32_t row = 0; row < rows; ++row) {
    const auto owner = static_cast<std::int32_t>(row % ranks.size());
    if (owner != ranks.rank()) copies.push_back({row, owner});
  }
  RowRoutes routes = find_cube_routes(ranks, Hypercube::of(ranks.size()), copies);
  for_each_link(routes, [](RowLink& link) { link.most_fragments = 64; });

  auto matrix = Data<Line>::owned(rows);
  auto* const elements = reinterpret_cast<float*>(matrix.modify().data());
  std::iota(elements, elements + rows * format.width(), 0.0F);
  std::vector<double> sums(10'000);
  std::iota(sums.begin(), sums.end(), 0);
  const std::uint64_t before = later_fragments_sent();
  {
    Data<double> riding{std::span(sums)};
    RowExchange reduce(ranks, routes, RowExchange::Direction::reduce, format, sums.size());
    RowExchange expand(ranks, routes, RowExchange::Direction::expand, format, sums.size());
    const Place place = runtime().gpus() > 0 ? Place{0} : Place::cores();
    reduce.submit(place, matrix, riding);
    expand.submit(place, matrix, riding);
    riding.send_home();
    matrix.send_home();
  }
  sum_at_once(ranks, routes, sums);
  EXPECT_EQ(later_fragments_sent() > before, ranks.size() > 1);

  const auto size = static_cast<std::size_t>(ranks.size());
  std::size_t misses = 0;
  for (std::size_t at = 0; at < rows * format.width(); ++at) {
    misses += elements[at] != static_cast<float>(at % format.width() < 13 ? at * size : at);
  }
  for (std::size_t at = 0; at < sums.size(); ++at) {
    misses += sums[at] != static_cast<double>(at * size * size * size);
  }
  EXPECT_EQ(misses, 0U);
}

/// Several hosts are those of tests/network/hosts.py, with a delay between them.
TEST(SpreadFragments, AreSentOnlyBetweenHostsAndCountedApart) {
  const Ranks& ranks = runtime().ranks();
  const auto size = static_cast<unsigned>(ranks.size());
  const std::uint64_t all_reduces = 7 * std::bit_width(size - 1);
  const SparseTensor tensor = skewed_tensor({3000, 2500, 2000}, 20'000);
  const Factors start = random_factors(tensor.sizes, 24);
  const CpModel expected = reference::cp_als(tensor, start, 1);
  for (const cpd::Exchange exchange : {cpd::Exchange::embedded, cpd::Exchange::all_to_all}) {
    const auto [result, model] = decompose(
        tensor, start, {.rank = 24, .max_iter = 1, .distribution = {.exchange = exchange}});
    expect_near(model, expected);
    EXPECT_EQ(result.volume.messages,
              all_reduces + (exchange == cpd::Exchange::embedded ? 0 : 6 * (size - 1)));
    EXPECT_EQ(result.volume.fragments > result.volume.messages, ranks.host_size() < ranks.size());
  }
}

}  // namespace
}  // namespace starmeans::test
