#include <algorithm>
#include <random>

#include "tests/drivers/background.hpp"

namespace starmeans::test {
namespace {

using Scale = InFolder;

/// Floats would get wider sums as more rows bring more binary digits.
std::string random_bytes(std::size_t rows, std::size_t columns) {
  std::minstd_rand random(1);
  std::string bytes(rows * columns, 0);
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return npy("|u1", '(' + std::to_string(rows) + ", " + std::to_string(columns) + ')', bytes);
}

TEST_F(Scale, TwoHostsGiveTheSameBitsAndSendNoMoreForMoreRows) {
  const std::string hosts = STARMEANS_HOSTS " --ranks-per-host 2 -- --timeout 120 ";
  const std::string fit = "fit rows.npy -k 100 --init random --tol 0 --max-iter 6 -o ";
  const std::string on_two_hosts = hosts + program() + fit + "out";
  std::vector<double> sent;
  for (const std::size_t rows : {3000, 90000}) {
    put("rows.npy", random_bytes(rows, 16));
    const Outcome outcome = Background(on_two_hosts).wait();
    if (outcome.status == 77) GTEST_SKIP() << outcome.err;
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    ASSERT_EQ(reported("/n_iter"), "6");
    const std::string count = "host2 sent ";
    sent.push_back(std::stod(outcome.err.substr(outcome.err.find(count) + count.size())));
  }
  ASSERT_TRUE(succeeds(fit + "alone"));
  EXPECT_EQ(results_in("out"), results_in("alone"));
  EXPECT_GT(sent[0], 6 * 100 * 16 * 8);
  // Acknowledgements vary. One byte for each of a host's rows would be 45,000.
  EXPECT_NEAR(sent[1], sent[0], 20000);
}

TEST_F(Scale, ARanksMemoryDoesNotGrowWithTheRowsOfOthers) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer holds freed memory back";
#endif
  constexpr std::size_t rows_per_rank = 2'000'000;
  const std::string shard = random_bytes(rows_per_rank, 1);
  const auto peak_on = [&](int ranks) {
    for (int rank = 0; rank < ranks; ++rank) put("in/" + std::to_string(rank) + ".npy", shard);
    EXPECT_TRUE(succeeds("fit in -k 2 --max-iter 2 --distances -o out", ranks));
    double peak = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      peak = std::max(peak, reported_number("/peak_memory_bytes/" + std::to_string(rank)));
    }
    return peak;
  };
  const double on_two = peak_on(2);
  EXPECT_GT(on_two, 12.0 * rows_per_rank);
  // The labels of the two further ranks would be 16 MB.
  EXPECT_LT(peak_on(4) - on_two, 8e6);
}

}  // namespace
}  // namespace starmeans::test
