#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/io/tensor_input.hpp"
#include "tests/runtime/cpd/cases.hpp"

namespace starmeans::test {
namespace {

struct Known {
  const char* file;
  double first_fit;
  double tenth_fit;
};

constexpr Known kinship{"kinship.tns", 0.0534586431, 0.1667262000};
constexpr Known wn18rr{"wn18rr.tns", 0.0022947050, 0.0130113832};

Factors known_start(std::span<const std::uint64_t> sizes) {
  Factors factors(sizes.size());
  for (std::uint64_t m = 1; m <= sizes.size(); ++m) {
    for (std::uint64_t i = 1; i <= sizes[m - 1]; ++i) {
      for (std::uint64_t r = 1; r <= 8; ++r) {
        factors[m - 1].push_back(static_cast<double>((7 * i * r + m * i * i) % 101 + 1) / 101);
      }
    }
  }
  return factors;
}

/// In every exchange and every storage; with `all_pairs`, in every pair of the two.
void expect_fits(const Known& known, bool all_pairs) {
  const char* const folder = std::getenv("STARMEANS_TEST_DATA");
  const io::Path path =
      io::Path(folder != nullptr ? folder : STARMEANS_DEFAULT_TEST_DATA) / known.file;
  if (!on_every_rank(std::filesystem::exists(path))) GTEST_SKIP() << "no " << path;
  const io::TensorShare input = io::read_tensor(runtime(), path, {.piece_bytes = 1 << 14});
  const Factors start = known_start(input.tensor.sizes);
  for (std::size_t pair = 0; pair < 9; pair += all_pairs ? 1 : 4) {
    SCOPED_TRACE(testing::Message() << "exchange " << pair / 3 << ", storage " << pair % 3);
    const cpd::Result result =
        cpd::decompose(runtime(), input.tensor.view(),
                       {.rank = 8,
                        .tol = 0,
                        .start = {start.begin(), start.end()},
                        .distribution = {.exchange = all_exchanges[pair / 3]},
                        .tuning = {.storage = all_storages[pair % 3]}});
    EXPECT_EQ(result.on_gpu, runtime().gpus() > 0);
    EXPECT_NEAR(result.fits.front(), known.first_fit, 1e-9);
    EXPECT_NEAR(result.fits.at(9), known.tenth_fit, 1e-9);
  }
}

TEST(KnownFits, Kinship) { expect_fits(kinship, false); }
TEST(KnownFits, Wn18rr) { expect_fits(wn18rr, false); }
TEST(LargeKnownFits, Kinship) { expect_fits(kinship, true); }
TEST(LargeKnownFits, Wn18rr) { expect_fits(wn18rr, true); }

}  // namespace
}  // namespace starmeans::test
