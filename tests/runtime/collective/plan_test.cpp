#include "runtime/collective/plan.hpp"

#include <gtest/gtest.h>

#include <set>

#include "runtime/collective/program.hpp"
#include "runtime/core/error.hpp"
#include "tests/runtime/collective/simulation.hpp"

namespace starmeans::test {
namespace {

using namespace collective;

constexpr std::size_t mib = std::size_t{1} << 20;

Topology cluster(int ranks, int per_host, int sockets = 1) {
  Topology topology{.sites = {}, .mapped = {true, true}};
  for (int rank = 0; rank < ranks; ++rank) {
    topology.sites.push_back({rank / per_host, rank % per_host * sockets / per_host});
  }
  return topology;
}

Description standard(int index, int ranks, std::size_t count, int root = 0) {
  return describe(static_cast<Standard>(index), {.scalar = Scalar::uint64, .root = root}, ranks,
                  count);
}

/// Which rank sends messages to which.
std::set<std::pair<int, int>> links_of(const Description& description, const Layout& layout) {
  std::set<std::pair<int, int>> links;
  for_each_move(description, layout, [&](const Move& move) {
    if (move.is_message) links.emplace(move.rank, move.targets[0].rank);
  });
  return links;
}

TEST(Plan, AnyDescriptionOnAnyMachine) {
  for (int seed = 0; seed < 1500; ++seed) {
    Random random(seed);
    const int ranks = 1 + draw(random, seed % 10 == 0 ? 70 : 10);
    const Description description = random_description(random, ranks, 100);
    Settings settings = random_settings(random, ranks, draw(random, 2) == 0);
    Topology topology = cluster(ranks, ranks);
    topology.mapped = {draw(random, 4) > 0, draw(random, 4) > 0, draw(random, 4) > 0};
    topology.gpus_apart = draw(random, 2) == 0;
    if (seed % 2 == 0) {
      // Uneven hosts whose ranks interleave.
      for (Site& site : topology.sites) site = {draw(random, 4), draw(random, 2)};
      settings.transports.clear();
      if (seed % 4 == 0) settings.hierarchy.clear();
    }
    ASSERT_EQ(simulate_moves(description, topology, settings), "") << "seed " << seed;
    ASSERT_EQ(simulate_programs(description, topology, settings, random), "") << "seed " << seed;
  }
}

TEST(Plan, TheEightOnUnevenHosts) {
  Random random(1);
  for (const int ranks : {1, 2, 3, 7, 12}) {
    for (int index = 0; index < 8; ++index) {
      const Description description = standard(index, ranks, index == 7 ? 2500 : 50, ranks / 2);
      const Settings settings{.stripe = 3, .ring = 2, .pipeline = 6};
      EXPECT_EQ(simulate_programs(description, cluster(ranks, 5), settings, random), "")
          << standard_names[index] << " on " << ranks;
    }
  }
}

void expect_right_plans(int ranks, std::initializer_list<int> indices) {
  for (const int index : indices) {
    const Description description =
        standard(index, ranks, has_blocks(Standard(index)) ? 1 : 600, ranks - 2);
    for (const Settings& settings :
         {Settings{},
          Settings{.hierarchy = {16, 16, 4, 4}, .stripe = 4, .ring = 16, .pipeline = 3}}) {
      EXPECT_EQ(simulate_moves(description, cluster(ranks, 48, 2), settings), "")
          << standard_names[index] << " on " << ranks;
    }
  }
}

TEST(Plan, ThousandsOfRanks) {
  expect_right_plans(4096, {0, 1, 2, 3, 7});
  expect_right_plans(4093, {0, 1, 2, 3, 7});
  expect_right_plans(257, {4, 5, 6});
}

// Each moves 4,096² blocks, so this runs only on request.
TEST(LargePlan, EveryPairOf4096Ranks) { expect_right_plans(4096, {4, 5, 6}); }

TEST(Plan, OuterLevelCarriesTheLeastThatItCan) {
  for (int index = 0; index < 8; ++index) {
    const Description description = standard(index, 8, has_blocks(Standard(index)) ? mib / 8 : mib);
    for (const Settings& settings : {Settings{}, Settings{.stripe = 3, .ring = 2, .pipeline = 7}}) {
      const Layout layout(description, cluster(8, 4, 2), settings);
      EXPECT_EQ(bytes_per_level(description, layout)[0], least_between_two_hosts(index, 8 * mib, 4))
          << standard_names[index];
    }
  }
}

TEST(Plan, FindsTheHierarchy) {
  const Description description = standard(0, 24, mib);
  const Settings found = Layout(description, cluster(24, 8, 2), {}).settings;
  EXPECT_EQ(found.hierarchy, (std::vector{3, 2, 4}));
  EXPECT_EQ(found.transports,
            (std::vector{Transport::messages, Transport::shared, Transport::shared}));
  EXPECT_EQ(Layout(description, cluster(24, 24), {.place = Place{0}}).settings.transports,
            std::vector{Transport::ipc});
  const Settings short_message = Layout(standard(0, 24, 8), cluster(24, 8, 2), {}).settings;
  EXPECT_GT(found.stripe * found.ring * found.pipeline, 1);
  EXPECT_EQ(short_message.stripe * short_message.ring * short_message.pipeline, 1);
}

TEST(Plan, StripesUseEveryRankAndARingIsAChain) {
  using Links = std::set<std::pair<int, int>>;
  const auto links = [](int index, int ranks, int per_host, const Settings& settings) {
    const Description description = standard(index, ranks, mib);
    return links_of(description, Layout(description, cluster(ranks, per_host), settings));
  };
  EXPECT_EQ(links(0, 6, 3, {.stripe = 1}), (Links{{0, 3}}));
  EXPECT_EQ(links(0, 6, 3, {.stripe = 3}), (Links{{0, 3}, {1, 4}, {2, 5}}));
  EXPECT_EQ(links(1, 6, 3, {.stripe = 3}), (Links{{3, 0}, {4, 1}, {5, 2}}));
  EXPECT_EQ(links(0, 4, 1, {.ring = 1}), (Links{{0, 1}, {0, 2}, {1, 3}}));
  EXPECT_EQ(links(0, 4, 1, {.ring = 4}), (Links{{0, 1}, {1, 2}, {2, 3}}));
  EXPECT_EQ(links(1, 4, 1, {.ring = 4}), (Links{{1, 0}, {2, 1}, {3, 2}}));
}

TEST(Plan, AFenceIsNoBarrier) {
  Description description(3, Scalar::uint64);
  description.multicast(0, {0}, 1, {0}, 4000);
  description.fence();
  description.multicast(1, {0}, 2, {0}, 4000);
  const Topology topology = cluster(3, 1);
  const Program relay(description, Layout(description, topology, {.pipeline = 4}), topology.sites,
                      1);
  ASSERT_EQ(relay.actions.size(), 8U);
  for (std::size_t chunk = 0; chunk < 4; ++chunk) {
    EXPECT_EQ(relay.actions[2 * chunk + 1].after,
              (std::vector{Flag{1, relay.actions[2 * chunk].flag}}));
  }
}

TEST(Plan, OrdinaryBuffersNeedLittleScratchSpace) {
  const Description description = standard(0, 4, 32 * mib);
  const Topology topology{std::vector<Site>(4)};
  const Program root(description, Layout(description, topology, {}), topology.sites, 0);
  EXPECT_LE(root.host_arenas.back() * sizeof(std::uint64_t), mib);
}

TEST(Plan, RefusesSettingsThatDoNotFit) {
  const Description description = standard(0, 8, 100);
  for (const Settings& settings : std::vector<Settings>{
           {.hierarchy = {2, 3}},
           {.hierarchy = {0, 8}},
           {.transports = {Transport::shared}},
           {.transports = {Transport::messages, Transport::ipc}},
           {.hierarchy = {2, 2, 2}, .transports = {Transport::messages, Transport::shared}},
           {.stripe = -1},
           {.pipeline = 5000}}) {
    EXPECT_THROW(Layout(description, cluster(8, 4), settings), InputError);
  }
}

TEST(Describe, RefusesWhatHasNoMeaning) {
  Description description(4, Scalar::float32);
  EXPECT_THROW(description.multicast(4, {0}, 1, {1}, 8), InputError);
  EXPECT_THROW(description.multicast(0, {0}, {1, -1}, {1}, 8), InputError);
  EXPECT_THROW(description.multicast(0, {0}, {1, 1}, {1}, 8), InputError);
  EXPECT_THROW(description.multicast(0, {-1}, 1, {1}, 8), InputError);
  EXPECT_THROW(description.multicast(0, {0}, 1, {1}, std::size_t{0} - 1), InputError);
  EXPECT_THROW(description.reduce(std::vector<int>{}, {0}, 1, {1}, 8), InputError);
}

TEST(Describe, RefusesOverlapsWithinAStep) {
  const auto use_by_rank_2 = [](bool fenced, int root, Slice from, int receiver, Slice to) {
    Description description(4, Scalar::float32);
    description.multicast(0, {0}, RankSet::others(), {1, 10}, 10);
    if (fenced) description.fence();
    description.multicast(root, from, receiver, to, 10);
    return description.uses(2)[1];
  };
  EXPECT_THROW(use_by_rank_2(false, 1, {0}, 2, {1, 19}), InputError);
  EXPECT_THROW(use_by_rank_2(false, 2, {1, 1}, 0, {1}), InputError);
  EXPECT_THROW(use_by_rank_2(true, 2, {1, 0}, 2, {1, 5}), InputError);
  EXPECT_EQ(use_by_rank_2(true, 1, {0}, 2, {1, 19}).extent, 29U);
  EXPECT_FALSE(use_by_rank_2(false, 1, {0}, 2, {1, 20}).overwritten);
  EXPECT_TRUE(use_by_rank_2(false, 1, {0}, 2, {1, 0}).overwritten);
}

}  // namespace
}  // namespace starmeans::test
