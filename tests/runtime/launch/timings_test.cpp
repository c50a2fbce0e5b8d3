#include "runtime/core/timings.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace starmeans::test {
namespace {

double law(double bytes, double flops) { return 4e-6 + bytes / 2e10 + flops / 1e11; }

std::vector<Timing> lawful_timings() {
  std::vector<Timing> timings;
  for (const double bytes : {1e3, 1e5, 1e7}) {
    for (const double flops : {1e4, 1e6, 1e9}) {
      timings.push_back(
          {static_cast<std::uint32_t>(timings.size() + 1), bytes, flops, law(bytes, flops), 0, 10});
    }
  }
  return timings;
}

TEST(Timings, AKnownFootprintGivesItsOwnTime) {
  std::vector<Timing> timings = lawful_timings();
  timings[4].seconds = 7;
  EXPECT_EQ(predict_seconds(timings, timings[4]), 7);
}

TEST(Timings, OtherSizesFollowTheMeasuredOnes) {
  for (const double bytes : {10.0, 3e4, 2e6, 1e9}) {
    for (const double flops : {0.0, 2e5, 5e7, 1e12}) {
      EXPECT_NEAR(predict_seconds(lawful_timings(), {0, bytes, flops}) / law(bytes, flops), 1, 0.05)
          << bytes << " bytes, " << flops << " flops";
    }
  }
}

TEST(Timings, OneTimingScalesWithTheWork) {
  const std::vector<Timing> timings{{1, 1e6, 0, 1e-4, 0, 1}};
  EXPECT_NEAR(predict_seconds(timings, {0, 1e7, 0}), 1e-3, 1e-9);
}

TEST(Timings, AStalledCallDoesNotCount) {
  const Timing timing = summarise({"operation", {8, 16}, 5}, std::vector{2.0, 900.0, 1.0});
  EXPECT_EQ(timing.seconds, 2);
  EXPECT_EQ(timing.samples, 3U);
}

TEST(Timings, AreAveragedOrReplaced) {
  std::vector<Timing> timings{{1, 0, 0, 1, 0, 3}};
  add_timing(timings, {1, 0, 0, 5, 0, 1}, false);
  ASSERT_EQ(timings.size(), 1U);
  EXPECT_EQ(timings[0].seconds, 2);
  EXPECT_DOUBLE_EQ(timings[0].deviation * timings[0].deviation, 3);
  EXPECT_EQ(timings[0].samples, 4U);
  add_timing(timings, {1, 0, 0, 5, 0, 1}, true);
  EXPECT_EQ(timings[0].seconds, 5);
}

TEST(Timings, TheOldestMakeRoom) {
  std::vector<Timing> timings;
  for (std::uint32_t footprint = 0; footprint < 2000; ++footprint) {
    add_timing(timings, {footprint, 0, 0, 1, 0, 1}, false);
  }
  EXPECT_LT(timings.size(), 1500U);
  EXPECT_EQ(timings.back().footprint, 1999U);
}

}  // namespace
}  // namespace starmeans::test
