#include "runtime/core/placement.hpp"

#include <gtest/gtest.h>
#include <hwloc.h>

#include <algorithm>
#include <vector>

namespace starmeans::test {
namespace {

using Numbers = std::vector<int>;
using Unsigneds = std::vector<unsigned>;

/// Two sockets of 16 cores. As on Linux, a core's second thread is numbered 32 after its first.
class Placement : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(hwloc_topology_init(&topology_), 0);
    ASSERT_EQ(
        hwloc_topology_set_synthetic(topology_, "pack:2 numa:1 core:16 pu:2(indexes=2*32:1*2)"), 0);
    ASSERT_EQ(hwloc_topology_load(topology_), 0);
  }
  void TearDown() override { hwloc_topology_destroy(topology_); }

  static CpuSet cores(std::size_t first, std::size_t count) {
    CpuSet cpus;
    for (std::size_t core = first; core < first + count; ++core) cpus.set(core).set(core + 32);
    return cpus;
  }
  static CpuSet socket(std::size_t number) { return cores(16 * number, 16); }

  std::vector<Share> shares_of(const std::vector<Claim>& claims) {
    std::vector<Share> shares;
    shares.reserve(claims.size());
    for (std::size_t rank = 0; rank < claims.size(); ++rank) {
      shares.push_back(share_of(topology_, claims, rank, gpus));
    }
    return shares;
  }
  std::vector<Share> unbound(std::size_t ranks) {
    return shares_of(std::vector<Claim>(ranks, {cores(0, 32)}));
  }

  static Numbers own_gpus(const Share& share) {
    return {share.gpus.begin(), share.gpus.begin() + share.own_gpus};
  }
  [[nodiscard]] bool is_local(const Share& share) const {
    return std::ranges::all_of(own_gpus(share),
                               [&](int gpu) { return (share.cpus & ~gpus[gpu].near).none(); });
  }

  /// CUDA's numbers follow neither the sockets nor the bus.
  std::vector<GpuSite> gpus{{0x30, socket(1)}, {0x81, socket(0)}, {0x10, socket(1)},
                            {0x80, socket(0)}, {0x20, socket(1)}, {0x83, socket(0)},
                            {0x40, socket(1)}, {0x82, socket(0)}};

 private:
  hwloc_topology_t topology_ = nullptr;
};

TEST_F(Placement, OneRankTakesTheHost) {
  const Share share = unbound(1)[0];
  EXPECT_EQ(share.cpus, cores(0, 32));
  EXPECT_EQ(share.cores.size(), 32U);
  EXPECT_EQ(share.own_gpus, 8U);
  EXPECT_EQ(share.memory_nodes, Unsigneds({0, 1}));
  EXPECT_FALSE(share.crowded);
}

TEST_F(Placement, TwoRanksTakeASocketEach) {
  const std::vector<Share> shares = unbound(2);
  EXPECT_EQ(shares[0].cpus, socket(0));
  EXPECT_EQ(shares[1].cpus, socket(1));
  EXPECT_EQ(own_gpus(shares[0]), Numbers({3, 1, 7, 5}));
  EXPECT_EQ(own_gpus(shares[1]), Numbers({2, 4, 0, 6}));
  EXPECT_EQ(shares[1].memory_nodes, Unsigneds({1}));
}

TEST_F(Placement, AnyCountOfRanksUsesEveryCoreAndGpuEvenly) {
  for (std::size_t ranks = 1; ranks <= 70; ++ranks) {
    SCOPED_TRACE(ranks);
    std::vector<std::size_t> core_users(32);
    std::vector<std::size_t> gpu_users(8);
    for (const Share& share : unbound(ranks)) {
      ASSERT_GE(share.cores.size(), std::max<std::size_t>(32 / ranks, 1));
      ASSERT_GE(share.own_gpus, std::max<std::size_t>(8 / ranks, 1));
      if (ranks % 2 == 0) {
        ASSERT_TRUE(is_local(share));
      }
      for (const unsigned thread : share.cores) ++core_users[thread / 2];
      for (const int gpu : own_gpus(share)) ++gpu_users[gpu];
    }
    for (const std::vector<std::size_t>& users : {core_users, gpu_users}) {
      EXPECT_GE(std::ranges::min(users), std::max<std::size_t>(ranks / users.size(), 1));
      EXPECT_LE(std::ranges::max(users), (ranks + users.size() - 1) / users.size());
    }
  }
}

TEST_F(Placement, RanksThatAlternateSocketsGetTheirSocketsGpus) {
  for (const std::size_t ranks : {2, 8, 16}) {
    std::vector<Claim> claims(ranks);
    for (std::size_t rank = 0; rank < ranks; ++rank) claims[rank] = {socket(rank % 2)};
    const std::vector<Share> shares = shares_of(claims);
    CpuSet taken;
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      EXPECT_TRUE(is_local(shares[rank]));
      EXPECT_EQ(shares[rank].memory_nodes, Unsigneds({static_cast<unsigned>(rank % 2)}));
      EXPECT_TRUE((taken & shares[rank].cpus).none());
      taken |= shares[rank].cpus;
    }
    EXPECT_EQ(taken, cores(0, 32));
  }
}

TEST_F(Placement, RanksKeepTheGpusThatOnlyTheySee) {
  gpus.resize(2);
  for (const Share& share : shares_of({{socket(0), 1}, {socket(1), 2}})) {
    EXPECT_EQ(share.own_gpus, 2U);
  }
}

TEST_F(Placement, ARankBoundToOneThreadKeepsIt) {
  const std::vector<Share> shares = shares_of({{CpuSet().set(52)}, {CpuSet().set(3)}});
  EXPECT_EQ(shares[0].cpus, CpuSet().set(52));
  EXPECT_EQ(shares[0].cores, Unsigneds({41}));
  EXPECT_TRUE(is_local(shares[0]) && is_local(shares[1]));
}

TEST_F(Placement, ScatteredCoresAreTakenAsGiven) {
  EXPECT_EQ(shares_of({{cores(1, 1) | cores(20, 2)}})[0].cores, Unsigneds({2, 40, 42}));
}

TEST_F(Placement, RanksKnowWhenTheyShareCores) {
  EXPECT_FALSE(unbound(32)[5].crowded);
  EXPECT_TRUE(unbound(64)[5].crowded);
  EXPECT_TRUE(shares_of({{cores(0, 4)}, {cores(3, 4)}})[0].crowded);
}

TEST_F(Placement, AHostMayHaveNoGpu) {
  gpus.clear();
  EXPECT_EQ(unbound(3)[2].own_gpus, 0U);
}

}  // namespace
}  // namespace starmeans::test
