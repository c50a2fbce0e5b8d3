#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

#include "runtime/collective/collective.hpp"
#include "runtime/collective/signals.hpp"
#include "runtime/collective/standard.hpp"
#include "runtime/core/data.hpp"
#include "runtime/core/error.hpp"
#include "tests/runtime/collective/cases.hpp"

namespace starmeans::test {
namespace {

using namespace collective;

Description sum_of(std::size_t count) {
  Description description(ranks(), Scalar::int32);
  all_reduce(description, {}, {}, count);
  return description;
}

TEST(RealRuns, HandlesWithMappedHomes) {
  const Awake awake(runtime());
  const auto array = allocate<std::int32_t>(5000);
  std::ranges::fill(array.span(), 1);
  Data<std::int32_t> data(array.span());
  Collective collective(runtime(), sum_of(5000), {array.span()});
  collective.submit({data});
  collective.submit({data});
  EXPECT_EQ(std::ranges::count(data.read(), ranks() * ranks()), 5000);
  auto other = Data<std::int32_t>::owned(5000);
  EXPECT_THROW(collective.submit({other}), InputError);
}

TEST(RealRuns, GoOnWithoutTheCaller) {
  std::vector<std::int32_t> values(100'000, 1);
  Collective collective(runtime(), sum_of(values.size()), {std::span(values)});
  collective.start();
  // The last rank ends its run only if the others' go on while they are held up here.
  if (rank() == ranks() - 1) collective.wait();
  EXPECT_TRUE(on_every_rank(true));
  collective.wait();
  EXPECT_EQ(std::ranges::count(values, ranks()), values.size());
}

TEST(RealRuns, ASenderThatRunsAheadOverwritesNothing) {
  for (const Transport transport : {Transport::shared, Transport::messages}) {
    Description description(ranks(), Scalar::int32);
    broadcast(description, 0, {}, {}, 1);
    Collective collective(runtime(), description, {}, {.transports = {transport}});
    for (std::int32_t run = 0; run < 200; ++run) {
      std::int32_t value = rank() == 0 ? run : -1;
      collective.run({std::span(&value, 1)});
      EXPECT_EQ(value, run);
    }
  }
}

// The example of docs/collectives.md.
TEST(RealRuns, SumsOfRowsGoDownColumns) {
  const int side = static_cast<int>(std::sqrt(ranks()));
  constexpr std::size_t count = 1000;
  constexpr Slice partial{0};
  constexpr Slice sum{1};
  const auto line = [&](int first, int stride) {
    std::vector<int> members(side);
    for (int index = 0; index < side; ++index) members[index] = first + index * stride;
    return members;
  };
  Description description(ranks(), Scalar::float32);
  for (int i = 0; i < side; ++i) {
    description.reduce(line(i * side, 1), partial, i * side + i, sum, count);
  }
  description.fence();
  for (int i = 0; i < side; ++i)
    description.multicast(i * side + i, sum, line(i, side), sum, count);

  const auto partials = allocate<float>(count);
  const auto sums = allocate<float>(count);
  Collective collective(runtime(), description, {partials.span(), sums.span()});
  std::ranges::fill(partials.span(), rank());
  collective.start();
  collective.wait();
  const std::vector<int> row = line(rank() % side * side, 1);
  const int expected = rank() < side * side ? std::reduce(row.begin(), row.end()) : 0;
  EXPECT_EQ(std::ranges::count(sums.span(), expected), count);
}

TEST(RealErrors, RanksThatDisagree) {
  if (ranks() == 1) GTEST_SKIP() << "needs several ranks";
  const int odd = rank() == ranks() - 1 ? 1 : 0;
  EXPECT_THROW(Collective(runtime(), sum_of(10 + odd)), InputError);
  EXPECT_THROW(Collective(runtime(), sum_of(10), {}, {.pipeline = 1 + odd}), InputError);
}

TEST(RealErrors, OneRanksFaultIsThrownOnAll) {
  std::vector<std::int32_t> values(rank() == ranks() - 1 ? 9 : 10);
  const std::span<std::int32_t> span(values);
  EXPECT_THROW(Collective(runtime(), sum_of(10), {span}), InputError);
  EXPECT_THROW(Collective(runtime(), sum_of(9), {std::span<const std::int32_t>(span)}), InputError);
  EXPECT_THROW(Collective(runtime(), sum_of(9), {}, {.place = Place{runtime().gpus()}}),
               InputError);
  EXPECT_THROW(Collective(runtime(), Description(ranks() + 1, Scalar::int32)), InputError);
  std::vector<float> floats(10);
  EXPECT_THROW(Collective(runtime(), sum_of(9), {std::span(floats)}), InputError);
  Description description(ranks(), Scalar::int32);
  description.multicast(0, {0}, ranks() - 1, {1}, 4);
  description.multicast(0, {0}, 0, {1, 4}, 4);
  EXPECT_THROW(Collective(runtime(), description, {span, span}), InputError);
  description.multicast(0, {0}, ranks() - 1, {1, 3}, 1);
  EXPECT_THROW(Collective(runtime(), description), InputError);
}

TEST(RealErrors, ARankThatLeavesFailsTheOthers) {
  if (runtime().ranks().host_size() < 2) GTEST_SKIP() << "needs several ranks on a host";
  const auto array = allocate<std::int32_t>(100'000);
  Collective collective(runtime(), sum_of(100'000), {array.span()});
  collective.run();
  if (rank() == 1) return;
  collective.start();
  EXPECT_THROW(collective.wait(), Error);
}

TEST(RealErrors, ASubmittedRunFailsAsATaskDoes) {
  if (runtime().ranks().host_size() < 2) GTEST_SKIP() << "needs several ranks on a host";
  const Awake awake(runtime());
  auto data = Data<std::int32_t>::owned(100'000);
  if (Collective collective(runtime(), sum_of(100'000)); rank() != 1) {
    collective.submit({data});
    EXPECT_THROW(collective.wait(), Error);
  }
  EXPECT_THROW(runtime().check(), Error);
}

TEST(RealErrors, WhereMemoryCannotBeSharedMessagesServe) {
  if (runtime().ranks().host_size() < 2) GTEST_SKIP() << "needs several ranks on a host";
  std::vector<std::int32_t> values(1000, 1);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, rank() == 1 ? &none : &usual);
  Collective collective(runtime(), sum_of(1000), {std::span(values)});
  EXPECT_THROW(Collective(runtime(), sum_of(1000), {}, {.transports = {Transport::shared}}), Error);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(collective.settings().transports.back(), Transport::messages);
  collective.run();
  EXPECT_EQ(std::ranges::count(values, ranks()), 1000);
}

TEST(Signal, AProcessThatIsGoneIsNotAwaited) {
  const auto own = allocate_pages(Signals::bytes_for(2));
  const auto other = allocate_pages(Signals::bytes_for(2));
  Signals signals(2, 0);
  signals.add(0, getpid(), own.get(), 2);
  signals.add(1, INT_MAX, other.get(), 2);  // No process can have this number.
  signals.await([&] { return signals.is_raised({1, 1}, 1); }, Patience::frugal);
  EXPECT_EQ(signals.culprit(1), 1);
}

}  // namespace
}  // namespace starmeans::test
