#include <gtest/gtest.h>

#include <fstream>
#include <iostream>
#include <numeric>
#include <string>

#include "tests/runtime/collective/cases.hpp"

namespace starmeans::test {
namespace {

using namespace collective;

/// Collective. What the kernel has counted, with headers, on the link of tests/network/hosts.py.
std::size_t bytes_on_the_link() {
  EXPECT_TRUE(on_every_rank(true));
  std::ifstream devices("/proc/net/dev");
  std::string word;
  while (devices >> word && word != "eth1:") {
  }
  std::size_t received = 0;
  EXPECT_TRUE(devices >> received);
  const auto counts = runtime().ranks().gather(runtime().ranks().host_rank() == 0 ? received : 0);
  return std::reduce(counts.begin(), counts.end());
}

TEST(Link, CarriesLittleMoreThanItMust) {
  const int per_host = runtime().ranks().host_size();
  if (ranks() != 2 * per_host) GTEST_SKIP() << "needs two hosts";
  constexpr std::size_t bytes = std::size_t{16} << 20;
  const auto from = allocate<float>(bytes / sizeof(float));
  const auto to = allocate<float>(bytes / sizeof(float));
  for (int index = 0; index < 8; ++index) {
    const auto standard = static_cast<Standard>(index);
    const std::size_t count = from.span().size() / (has_blocks(standard) ? ranks() : 1);
    Collective collective(runtime(), describe(standard, {}, ranks(), count),
                          {from.span(), to.span()});
    const std::size_t before = bytes_on_the_link();
    collective.run();
    const double ratio = static_cast<double>(bytes_on_the_link() - before) /
                         static_cast<double>(least_between_two_hosts(index, bytes, per_host));
    EXPECT_GE(ratio, 1) << standard_names[index];
    EXPECT_LE(ratio, 1.05) << standard_names[index];
    if (rank() == 0) std::cout << standard_names[index] << ": " << ratio << " of the least\n";
  }
}

}  // namespace
}  // namespace starmeans::test
