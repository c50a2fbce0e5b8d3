#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/drivers/program.hpp"

namespace starmeans::test {
namespace {

namespace fs = std::filesystem;

class Gemm : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    put("a.npy", npy(a, 3));
    put("b.npy", npy(b, 2));
  }

  const std::vector<float> a{1, 2, 3, 4, 5, 6};
  const std::vector<float> b{1, 0, -1, 2, 0, 3};
  const std::vector<float> product{-1, 13, -1, 28};
  const Values wide_product{-1, 13, -1, 28};
};

/// Small whole numbers, so that every order of additions is exact.
template <class T>
std::vector<T> whole_numbers(std::size_t count, std::size_t seed) {
  std::vector<T> values(count);
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = static_cast<T>(static_cast<int>((index * index + seed * index) % 23) - 11);
  }
  return values;
}

TEST_F(Gemm, KeepsFloat32AndAppliesEveryOption) {
  const Outcome outcome = run("gemm a.npy b.npy -o c.npy --check");
  EXPECT_TRUE(mentions(outcome.out, {"2 x 3 times 3 x 2 in float32", "check passed"}))
      << outcome.err;
  EXPECT_EQ(contents("c.npy"), npy(product, 2));

  put("ones.npy", npy("<f4", "(2, 2)", bytes_of(std::vector<float>{1, 2, 3, 4}), true));
  ASSERT_TRUE(
      succeeds("gemm b.npy a.npy --transpose-a --transpose-b --alpha -2 --c ones.npy "
               "--beta 0.5 --precision plain --gpu-memory 1M -o c.npy"));
  EXPECT_EQ(contents("c.npy"), npy({2.5, 3.5, -25, -54}, 2));
  EXPECT_FALSE(fs::exists(".c.npy.partial"));
}

TEST_F(Gemm, MultipliesIntegersAndTextInFloat64) {
  put("bytes.npy", npy("|u1", "(2, 3)", "\1\4\2\5\3\6", true));
  put("a.csv", "x,y,z\n1,2,3\n4,5,6\n");
  put("labelled.csv", ",x,y,z\n0,1,2,3\n1,4,5,6\n");
  put("a.raw", bytes_of(std::vector<std::int16_t>{1, 2, 3, 4, 5, 6}));
  put_gzip("a.mtx.gz", "%%MatrixMarket matrix array real general\n2 3\n1\n4\n2\n5\n3\n6\n");
  put("market.txt", "%%MatrixMarket matrix array integer general\n2 3\n1\n4\n2\n5\n3\n6\n");
  put("parts/2.npy", npy({1, 2, 3}, 3));
  put("parts/10.npy", npy("<i8", "(1, 3)", bytes_of(std::vector<std::int64_t>{4, 5, 6})));
  for (const std::string first : {"bytes.npy", "a.csv", "labelled.csv --columns-a 2-4", "a.mtx.gz",
                                  "a.raw --dtype int16 --dim-a 3", "market.txt", "parts"}) {
    ASSERT_TRUE(succeeds("gemm " + first + " b.npy -o c.npy")) << first;
    EXPECT_EQ(values_in("c.npy", 2), wide_product) << first;
  }
  EXPECT_TRUE(is_refused("gemm labelled.csv b.npy -o c.npy", {"labelled.csv", "--columns"}));
  EXPECT_TRUE(is_refused("gemm labelled.csv b.npy --columns 2-4 -o c.npy", {"--columns-a"}));
}

TEST_F(Gemm, GivesRanksTheirPartsOfEachFormat) {
  for (const auto& [m, n, ranks] : {std::tuple(41U, 7U, 3), std::tuple(3U, 29U, 4)}) {
    constexpr unsigned k = 13;
    const auto left = whole_numbers<double>(m * k, 1);
    const auto right = whole_numbers<std::int32_t>(k * n, 2);
    Values expected = whole_numbers<double>(m * n, 3);
    std::ostringstream table;
    for (std::size_t index = 0; index < expected.size(); ++index) {
      table << expected[index] << (index % n == n - 1 ? '\n' : ',');
      for (std::size_t inner = 0; inner < k; ++inner) {
        expected[index] += left[inner * m + index / n] * right[inner * n + index % n];
      }
    }
    const auto shape = [](unsigned rows, unsigned columns) {
      return '(' + std::to_string(rows) + ", " + std::to_string(columns) + ')';
    };
    put("a.npy", npy("<f8", shape(m, k), bytes_of(left), true));
    put("b.npy", npy("<i4", shape(k, n), bytes_of(right)));
    put("c.csv", table.str());
    const Outcome outcome = run("gemm a.npy b.npy --c c.csv --check -o c.npy", ranks);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(mentions(outcome.out, {"ranks: ", "plain scheme", "check passed"}));
    EXPECT_EQ(values_in("c.npy", n), expected);
  }
}

TEST_F(Gemm, SendsOnlyTheResultOfALongInnerDimension) {
  const auto x = whole_numbers<float>(2 * 301, 1);
  std::vector<float> gram(4);
  for (std::size_t index = 0; index < 4 * 301; ++index) {
    gram[index % 4] += x[index / 4 * 2 + index % 4 / 2] * x[index / 4 * 2 + index % 2];
  }
  put("x.npy", npy(x, 2));
  const Outcome outcome = run("gemm x.npy x.npy --transpose-a --check -o c.npy", 3);
  EXPECT_TRUE(mentions(outcome.out, {"1 x 1 x 3 ranks: 32 bytes", "check passed"})) << outcome.err;
  EXPECT_EQ(contents("c.npy"), npy(gram, 2));
}

TEST_F(Gemm, TakesOtherColumnsOfOneTableForB) {
  put("t.csv", "1,2,3\n4,5,6\n");
  ASSERT_TRUE(succeeds("gemm t.csv t.csv --transpose-a --columns-a 1-2 --columns-b 2-3 -o c.npy"));
  EXPECT_EQ(values_in("c.npy", 2), (Values{22, 27, 29, 36}));
}

TEST_F(Gemm, SquaresAMatrixOfTheHarwellBoeingCollection) {
  const fs::path path = public_file("1138_bus.mtx");
  if (!fs::exists(path)) GTEST_SKIP() << path << " is missing";
  const Outcome outcome =
      run("gemm " + path.string() + ' ' + path.string() + " --check -o c.npy", 2);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  // The diagonal of the square of a symmetric matrix holds the squared norms of its rows.
  Values norms(1138);
  std::ifstream file(path);
  std::string line;
  for (int skipped = 0; skipped < 3; ++skipped) std::getline(file, line);
  std::size_t row = 0;
  std::size_t column = 0;
  for (double value = 0; file >> row >> column >> value;) {
    norms[row - 1] += value * value;
    if (row != column) norms[column - 1] += value * value;
  }
  const Values square = values_in("c.npy", 1138);
  for (row = 0; row < 1138; ++row) ASSERT_NEAR(square[row * 1139], norms[row], 1e-14 * norms[row]);
}

TEST_F(Gemm, TakesEmptyAndVeryWideFiles) {
  put("none.npy", npy("<f4", "(2, 0)", ""));
  ASSERT_TRUE(succeeds("gemm none.npy none.npy --transpose-b -o c.npy"));
  EXPECT_EQ(contents("c.npy"), npy({0, 0, 0, 0}, 2));
  put("none.npy", npy("<f4", "(0, 3)", ""));
  ASSERT_TRUE(succeeds("gemm none.npy b.npy -o c.npy"));
  EXPECT_EQ(contents("c.npy"), npy("<f4", "(0, 2)", ""));
  put("wide.npy", npy(std::vector<float>(1'100'000, 1), 1'100'000));
  ASSERT_TRUE(succeeds("gemm wide.npy wide.npy --transpose-b -o c.npy"));
  EXPECT_EQ(contents("c.npy"), npy({1'100'000}, 1));
}

TEST_F(Gemm, SaysWhatNanKeepsFromTheCheck) {
  put("a.txt", "nan NaN nan\n1 2 3\n4 -Inf 6\n");
  const Outcome outcome = run("gemm a.txt b.npy -o c.npy --check");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.err, {"2 of 3 rows", "NaN"}));
  const Values values = values_in("c.npy", 2);
  EXPECT_TRUE(std::isnan(values[0]) && std::isnan(values[1]));
  EXPECT_EQ(Values(values.begin() + 2, values.end()), (Values{-1, 13, INFINITY, -INFINITY}));

  const Outcome on_ranks = run("gemm a.txt b.npy -o c.npy --check", 2);
  EXPECT_TRUE(mentions(on_ranks.err, {"2 of 3 rows"})) << on_ranks.err;
  EXPECT_TRUE(mentions(on_ranks.out, {"check passed"}));
}

TEST_F(Gemm, RefusesWrongShapesAndUsage) {
  EXPECT_TRUE(is_refused("gemm a.npy a.npy -o c.npy",
                         {"A (a.npy) is 2 x 3", "B (a.npy) is 2 x 3", "with --transpose-b"}));
  EXPECT_TRUE(is_refused("gemm a.npy b.npy --c b.npy -o c.npy", {"3 x 2", "2 x 2"}));
  EXPECT_TRUE(is_refused("gemm a.npy b.npy --beta 1 -o c.npy", {"--c"}));
  EXPECT_TRUE(is_refused("gemm a.npy -o c.npy", {"two matrices"}));
  EXPECT_TRUE(is_refused("gemm a.npy b.npy --alpha one -o c.npy", {"--alpha", "'one'"}));
  put("vast.mtx", "%%MatrixMarket matrix coordinate real general\n9000000 9000000 0\n");
  EXPECT_TRUE(is_refused("gemm vast.mtx vast.mtx -o c.npy", {"dense", "PB"}));
  EXPECT_FALSE(fs::exists("c.npy"));
}

TEST_F(Gemm, NeverOverwritesAnInput) {
  put("old.npy", npy(product, 2));
  fs::create_symlink("b.npy", "link.npy");
  fs::create_hard_link("a.npy", "twin.npy");
  const Files before = files_in(".");
  for (const std::string output : {"./a.npy", "link.npy", "twin.npy", "old.npy"}) {
    EXPECT_TRUE(is_refused("gemm a.npy b.npy --c old.npy -o " + output, {"also an input"}));
  }
  EXPECT_TRUE(is_refused("gemm a.npy b.npy -o c.csv", {".npy"}));
  EXPECT_TRUE(is_refused("gemm a.npy b.npy -o none/c.npy", {"cannot write"}));
  put("parts/0.npy", npy(a, 3));
  put("parts/1.npy", npy(a, 3));
  EXPECT_TRUE(is_refused("gemm parts b.npy -o parts/1.npy", {"input"}));
  EXPECT_EQ(contents("parts/1.npy"), npy(a, 3));
  for (const std::string name : {"a.npy", "b.npy", "old.npy"})
    EXPECT_EQ(contents(name), before.at(name));
}

TEST_F(Gemm, ReplacesItsOutputWholeOrNotAtAll) {
  put("c.npy", "old");
  put("long.npy", npy(repeated(a, 200'000), 3));
  const Outcome full_disk = run("gemm long.npy b.npy -o c.npy", 1, "ulimit -f 2000;");
  EXPECT_EQ(full_disk.status, 1);
  EXPECT_TRUE(mentions(full_disk.err, {"cannot write"}));
  EXPECT_EQ(contents("c.npy"), "old");
  EXPECT_FALSE(fs::exists(".c.npy.partial"));

  put(".c.npy.partial", std::string(1000, 'x'));
  const int other_run = open(".c.npy.partial", O_RDONLY | O_CLOEXEC);
  ASSERT_EQ(flock(other_run, LOCK_EX), 0);
  EXPECT_TRUE(is_refused("gemm a.npy b.npy -o c.npy", {"another run"}));
  close(other_run);
  ASSERT_TRUE(succeeds("gemm a.npy b.npy -o c.npy"));
  EXPECT_EQ(contents("c.npy"), npy(product, 2));
}

}  // namespace
}  // namespace starmeans::test
