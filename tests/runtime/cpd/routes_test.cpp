#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "runtime/collective/row_routes.hpp"
#include "runtime/kmeans/random.hpp"

/// Plays all ranks' routes in one process, with an integer for each row.
namespace starmeans::test {
namespace {

using Matrix = std::map<std::uint32_t, std::uint64_t>;

struct Job {
  std::vector<int> owners;
  std::vector<std::vector<SharedRow>> copies;  ///< By rank.
  std::vector<Matrix> rows;                    ///< By rank: the parts that it adds.
  std::vector<std::uint64_t> totals;

  /// Row 0 is on every rank, and the others on a few, which need not include the owner.
  explicit Job(int ranks) : copies(ranks), rows(ranks) {
    const kmeans::Random random(ranks);
    std::uint64_t draw = 0;
    const auto any_rank = [&] { return static_cast<int>(random.bits(draw++) % ranks); };
    for (std::uint32_t row = 0; row < 200; ++row) {
      owners.push_back(any_rank());
      totals.push_back(0);
      std::set<int> users;
      for (int user = 0; user < (row == 0 ? ranks : 1 + static_cast<int>(row % 9)); ++user) {
        users.insert(row == 0 ? user : any_rank());
      }
      for (const int user : users) {
        totals[row] += rows[user][row] = random.bits(draw++);
        if (user != owners[row]) copies[user].push_back({row, owners[row]});
      }
    }
  }
};

std::vector<RowRoutes> cube_routes(const Job& job, const Hypercube& cube) {
  const auto ranks = static_cast<int>(job.copies.size());
  std::vector<CubeRouter> routers;
  routers.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) routers.emplace_back(cube, rank, job.copies[rank]);
  for (int step = 0; step < cube.steps(); ++step) {
    std::vector<std::vector<SharedRow>> mail(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      std::vector<SharedRow> leaving = routers[rank].leave(step);
      if (!leaving.empty()) mail.at(cube.receiver(step, rank)) = std::move(leaving);
    }
    for (int rank = 0; rank < ranks; ++rank) routers[rank].arrive(step, mail[rank]);
  }
  std::vector<RowRoutes> routes(ranks);
  std::ranges::transform(routers, routes.begin(), &CubeRouter::routes);
  return routes;
}

/// Runs a reduce or an expand, and returns each rank's sum of the ranks' numbers from 1.
std::vector<std::uint64_t> play(const std::vector<RowRoutes>& routes, bool reduces, Job& job) {
  const auto ranks = static_cast<int>(routes.size());
  const std::size_t steps = routes[0].steps.size();
  std::vector<std::uint64_t> sums(ranks);
  for (int rank = 0; rank < ranks; ++rank) sums[rank] = rank + 1;
  std::set<std::pair<int, std::uint32_t>> reached;
  for (std::size_t done = 0; done < steps; ++done) {
    const std::size_t step = reduces ? done : steps - 1 - done;
    std::map<std::pair<int, int>, std::vector<std::uint64_t>> messages;
    for (int rank = 0; rank < ranks; ++rank) {
      const RowStep& own = routes[rank].steps.at(step);
      for (const RowLink& link : reduces ? own.sends : own.receives) {
        std::vector<std::uint64_t>& message = messages[{rank, link.peer}] = {sums[rank]};
        for (const std::uint32_t row : link.rows) message.push_back(job.rows[rank][row]);
      }
    }
    for (int rank = 0; rank < ranks; ++rank) {
      const RowStep& own = routes[rank].steps[step];
      for (const RowLink& link : reduces ? own.receives : own.sends) {
        const std::vector<std::uint64_t> message = std::move(messages.at({link.peer, rank}));
        messages.erase({link.peer, rank});
        EXPECT_EQ(message.size(), 1 + link.rows.size());
        sums[rank] = message[0] + (routes[rank].gets_total ? 0 : sums[rank]);
        for (std::size_t at = 1; const std::uint32_t row : link.rows) {
          job.rows[rank][row] = message.at(at++) + (reduces ? job.rows[rank][row] : 0);
          EXPECT_TRUE(reduces || reached.emplace(rank, row).second) << "a row came twice";
        }
      }
    }
    EXPECT_TRUE(messages.empty()) << "a message has no receiver";
  }
  return sums;
}

void expect_delivery(const std::vector<RowRoutes>& routes, Job job, bool sums_too) {
  const std::vector<std::uint64_t> all_reduced(routes.size(),
                                               routes.size() * (routes.size() + 1) / 2);
  const bool reduce_sums = play(routes, true, job) == all_reduced;
  for (std::uint32_t row = 0; row < job.owners.size(); ++row) {
    ASSERT_EQ(job.rows[job.owners[row]][row], job.totals[row]);
  }
  const bool expand_sums = play(routes, false, job) == all_reduced;
  for (std::size_t rank = 0; rank < routes.size(); ++rank) {
    for (const SharedRow& copy : job.copies[rank]) {
      ASSERT_EQ(job.rows[rank][copy.row], job.totals[copy.row]);
    }
  }
  EXPECT_TRUE(!sums_too || (reduce_sums && expand_sums));
}

TEST(Routes, CarryRowsAndSumsThroughAHypercubeOfAnySize) {
  for (const int ranks : {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 100, 1025, 4095, 4096}) {
    SCOPED_TRACE(testing::Message() << ranks << " ranks");
    std::vector<int> positions(ranks);
    for (int at = 0; at < ranks; ++at) positions[at] = (at * 7919 + 2) % ranks;
    const Job job(ranks);
    const std::vector<RowRoutes> routes = cube_routes(job, Hypercube(positions));
    const auto count = static_cast<unsigned>(ranks);
    for (const RowRoutes& own : routes) {
      ASSERT_EQ(own.steps.size(),
                std::bit_width(count) - 1U + (std::has_single_bit(count) ? 0 : 2));
      ASSERT_TRUE(std::ranges::all_of(own.steps, [](const RowStep& step) {
        return step.sends.size() <= 1 && step.receives.size() <= 1;
      }));
    }
    expect_delivery(routes, job, true);
  }
}

TEST(Routes, CrossOnlyTheDimensionsInWhichHolderAndOwnerDiffer) {
  const Hypercube cube = Hypercube::of(16);
  Job job(16);
  job.copies.assign(16, {});
  job.copies[0b0110] = {{7, 0b1100}};
  std::vector<std::pair<int, int>> hops;
  for (int rank = 0; const RowRoutes& own : cube_routes(job, cube)) {
    for (const RowStep& step : own.steps) {
      if (!step.sends.at(0).rows.empty()) hops.emplace_back(rank, step.sends[0].peer);
    }
    ++rank;
  }
  EXPECT_EQ(hops, (std::vector<std::pair<int, int>>{{0b0100, 0b1100}, {0b0110, 0b0100}}));
}

TEST(Routes, GoStraightToTheOwners) {
  for (const int ranks : {1, 2, 7, 60}) {
    const Job job(ranks);
    std::vector<RowsByRank> copies;
    copies.reserve(ranks);
    for (const auto& own : job.copies) copies.push_back(group_by_owner(own, ranks));
    for (const bool to_all : {false, true}) {
      std::vector<RowRoutes> routes;
      for (int rank = 0; rank < ranks; ++rank) {
        RowsByRank owned;
        for (const RowsByRank& other : copies) owned.push_back(other[rank]);
        routes.push_back(direct_routes(rank, copies[rank], owned, to_all));
        EXPECT_TRUE(!to_all || std::ssize(routes.back().steps.at(0).sends) == ranks - 1);
      }
      expect_delivery(routes, job, false);
    }
  }
}

}  // namespace
}  // namespace starmeans::test
