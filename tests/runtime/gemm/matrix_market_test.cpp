#include "runtime/io/matrix_market.hpp"

#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/runtime/io/files.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

using Values = std::vector<double>;

/// The rows of a file, or its columns, of which each rank reads a band.
Values lines_of(const std::string& text, std::size_t piece_bytes = 4, bool by_rows = true) {
  const Ranks& ranks = runtime().ranks();
  Values values;
  ranks.together([&] {
    const io::File file = io::File::scratch(std::filesystem::temp_directory_path());
    file.append(text);
    const io::MatrixMarket matrix("m.mtx", file.map(), piece_bytes);
    gemm::Range rows{0, matrix.rows()};
    gemm::Range columns{0, matrix.columns()};
    gemm::Range& band = by_rows ? rows : columns;
    band = gemm::even_part(band.count, ranks.size(), ranks.rank());
    values.resize(rows.count * columns.count);
    matrix.read(runtime(), rows, columns,
                {values.data(), rows.count, columns.count,
                 by_rows ? gemm::Order::row_major : gemm::Order::column_major});
  });
  return ranks.join<double>(values);
}

Values read(const std::string& text, std::size_t piece_bytes = 4, bool by_rows = true) {
  return lines_of("%%MatrixMarket matrix " + text, piece_bytes, by_rows);
}

TEST(MatrixMarket, ReadsArraysColumnByColumnInPiecesOfAnySize) {
  for (std::size_t piece = 1; piece < 12; ++piece) {
    EXPECT_EQ(read("array real general\n2 3\n1\n4\n% note\n2\r\n\r\n5\r3\n6", piece),
              (Values{1, 2, 3, 4, 5, 6}));
    EXPECT_EQ(read("array integer symmetric\n3 3\n1\n2\n3\n4\n5\n6\n\n\n", piece),
              (Values{1, 2, 3, 2, 4, 5, 3, 5, 6}));
    EXPECT_EQ(read("array real skew-symmetric\n3 3\n1\n2\n3\n", piece),
              (Values{0, -1, -2, 1, 0, -3, 2, 3, 0}));
    EXPECT_TRUE(refuses([&] { read("array real general\r\n3 1\r\n1\r\n\r\n2\r\nx\r\n", piece); },
                        {"m.mtx", "line 6", "'x'"}));
  }
}

TEST(MatrixMarket, ReadsCoordinates) {
  EXPECT_EQ(read("coordinate real general\n2 3 3\n2 1 4\n1 3 1.5\n1 3 1.5\n"),
            (Values{0, 0, 3, 4, 0, 0}));
  EXPECT_EQ(read("coordinate real symmetric\n2 2 2\n1 1 7\n2 1 -.5\n"), (Values{7, -0.5, -0.5, 0}));
  EXPECT_EQ(read("coordinate real symmetric\n2 2 1\n1 2 3\n"), (Values{0, 3, 3, 0}));
  EXPECT_EQ(read("coordinate integer skew-symmetric\n2 2 1\n2 1 3\n"), (Values{0, -3, 3, 0}));
  EXPECT_EQ(read("coordinate pattern general\n1 2 1\n1 2\n"), (Values{0, 1}));
  EXPECT_EQ(read("coordinate real general\n1 2 0\n"), (Values{0, 0}));
  EXPECT_EQ(read("array real general\n0 2\n"), Values{});
}

TEST(MatrixMarket, ReadsBandsOfColumnsWithTheirMirroredEntries) {
  for (const std::string text : {"array real skew-symmetric\n3 3\n1\n0\n3\n",
                                 "coordinate real skew-symmetric\n3 3 3\n3 2 1\n2 1 1\n3 2 2\n"}) {
    EXPECT_EQ(read(text, 1, false), (Values{0, 1, 0, -1, 0, 3, 0, -3, 0}));
  }
  for (const bool by_rows : {true, false}) {
    EXPECT_EQ(read("array real symmetric\n3 3\n1\n2\n3\n4\n5\n0\n", 1, by_rows),
              (Values{1, 2, 3, 2, 4, 5, 3, 5, 0}));
    EXPECT_EQ(read("coordinate real symmetric\n3 3 3\n2 2 4\n3 1 3\n3 2 5\n", 1, by_rows),
              (Values{0, 0, 3, 0, 4, 5, 3, 5, 0}));
  }
}

TEST(MatrixMarket, TakesWhatWritersVary) {
  const std::string text =
      "\xef\xbb\xbf\n%%matrixmarket MATRIX Array  Real\tGeneral \r\n%\r\n\r\n 5\t1 \r\n"
      "+1.5D+01\r\n  -2E0 % why\r\n3.\r\n-inf\r\nNaN\r\n\x1a";
  const Values values = lines_of(text);
  EXPECT_EQ(Values(values.begin(), values.end() - 1), (Values{15, -2, 3, -INFINITY}));
  EXPECT_TRUE(std::isnan(values.back()));
}

TEST(MatrixMarket, NamesWhatIsWrong) {
  const auto refused = [](const std::string& text, Words words) {
    return refuses([&] { read(text); }, words);
  };
  EXPECT_TRUE(refuses([] { lines_of("2 2\n"); }, {"%%MatrixMarket"}));
  EXPECT_TRUE(refused("array complex general\n1 1\n1 0\n", {"line 1", "'complex'"}));
  EXPECT_TRUE(refused("array pattern general\n1 1\n", {"pattern"}));
  EXPECT_TRUE(refused("array real general\n%\n", {"sizes"}));
  EXPECT_TRUE(refused("array real general\n1 1 1\n1 1 1\n", {"line 2", "array"}));
  EXPECT_TRUE(refused("array real general\n-1 1\n", {"line 2", "'-1'"}));
  EXPECT_TRUE(refused("array real symmetric\n2 3\n", {"square"}));
  EXPECT_TRUE(refused("array real general\n2 2\n1\n2\n3\n", {"3 lines", "4", "truncated"}));
  EXPECT_TRUE(refused("array real symmetric\n2 2\n1\n2\n2\n3\n", {"4 lines", "symmetry"}));
  EXPECT_TRUE(refused("array real general\n1 1\n1,5\n", {"line 3", "'1,5'"}));
  EXPECT_TRUE(refused("coordinate real general\n2 2\n", {"entries", "missing"}));
  EXPECT_TRUE(refused("coordinate real general\n2 2 2\n1 1 1\n", {"truncated"}));
  EXPECT_TRUE(refused("coordinate real general\n2 2 1\n0 1 1\n", {"line 3", "row", "from 1 to 2"}));
  EXPECT_TRUE(refused("coordinate real general\n2 2 1\n1 3 1\n", {"line 3", "column"}));
  EXPECT_TRUE(refused("coordinate real general\n2 2 1\n1 1\n", {"line 3", "missing"}));
  EXPECT_TRUE(refused("coordinate real general\n2 2 1\n1 1 1 0\n", {"line 3", "only"}));
  EXPECT_TRUE(
      refused("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1\n", {"line 4", "both sides"}));
  EXPECT_TRUE(refused("coordinate real skew-symmetric\n2 2 1\n1 1 1\n", {"diagonal"}));
}

}  // namespace
}  // namespace starmeans::test
