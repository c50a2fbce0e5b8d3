#include <random>

#include "runtime/io/limits.hpp"
#include "runtime/io/table.hpp"
#include "runtime/io/table_writer.hpp"
#include "tests/runtime/io/files.hpp"

namespace starmeans::test {
namespace {

using Values = std::vector<double>;

io::Table indexed(std::string_view text, const io::TableOptions& options = {},
                  std::size_t piece_bytes = io::Table::default_piece_bytes) {
  io::Table table("t.csv", text, options, piece_bytes);
  std::vector<io::PieceScan> scans(table.pieces());
  for (std::size_t piece = 0; piece < scans.size(); ++piece) scans[piece] = table.scan(piece);
  table.index(scans);
  return table;
}

Values values_of(const io::Table& table) {
  const std::size_t columns = table.selection().columns.size();
  Values values(table.rows() * columns);
  for (std::size_t piece = 0; piece < table.pieces(); ++piece) {
    const io::RowRange rows = table.rows_of_piece(piece);
    table.read(rows, values.data() + rows.first * columns, nullptr);
  }
  return values;
}

Values read(std::string_view text, const io::TableOptions& options = {}) {
  return values_of(indexed(text, options));
}

testing::AssertionResult refused(std::string_view text, Words words,
                                 const io::TableOptions& options = {}) {
  return refuses([&] { read(text, options); }, words) << "\nfor: " << text.substr(0, 200);
}

const Values clean{1.5, -2, 30, 4.25, 5, 600};

TEST(Tables, EveryWayOfSavingGivesTheSameNumbers) {
  for (const char* text : {
           "x,y\n1.5,-2\n30,4.25\n5,600\n",
           "1.5,-2\n30,4.25\n5,600",
           "\xef\xbb\xbfx,y\r\n1.5,-2\r\n30,4.25\r\n5,600\r\n",
           "\357\273\2771.5,-2\r30,4.25\r5,600\r",
           "\"x\",\"y\"\n\"1.5\",\"-2\"\n\" 30\", \"4.25\"\n+5,6e2\n",
           "\"x\";\"y\"\n\"1,5\";\"-2\"\n\"30\";\"4,25\"\n\"5\";\"600\"\n",
           "x, y\n1.5, -2\n30, 4.25\n5, 600\n",
           "x\ty\n1.5\t-2\n30\t4.25\n5\t600\n",
           "x|y\n1.5|-2\n30|4.25\n5|600\n",
           "  1.5   -2\n 30\t4.25  \n5 600\n",
           "x;y\n1.5;-2\n30;4.25\n5;600\n",
           "x;y\n1,5;-2\n30;4,25\n5;600\n",
           "1,5;-2,0\n30,0;4,25\n5,0;600,0\n",
           "x (m, east);y\n1,5;-2\n30;4,25\n5;600\n",
           "1,5 -2,0\n30,0 4,25\n5,0 600,0\n",
           "x,y\n\"1,5\",-2\n30,\"4,25\"\n5,600\n",
           "sep=;\nx;y\n1,5;-2\n30;4,25\n5;600\n",
           "\n\nx,y\n\n1.5,-2\n , \n30,4.25\n   \n5,600\n,\n\"\",\"\"\n",
           "x,y,\n1.5,-2,\n30,4.25,\n5,600,\n",
           "x,y\n1.5,-2,\n30,4.25,\n5,600,\n",
           "Field survey\n\nx,y\n1.5,-2\n30,4.25\n5,600\n",
           "Field survey\nx\ty\n1.5\t-2\n30\t4.25\n5\t600\n",
           "Survey, part 2, 2024\nx,y\n1.5,-2\n30,4.25\n5,600\n",
           "Field survey,\n,\nx,y\n1.5,-2\n30,4.25\n5,600\n",
           "# made by hand\n# x y\n1.5 -2\n30 4.25\n5 600\n",
       }) {
    EXPECT_EQ(read(text), clean) << text;
  }
}

TEST(Tables, TheFirstRowIsNeverLost) {
  EXPECT_EQ(read("1,2\n3,4\n"), (Values{1, 2, 3, 4}));
  EXPECT_EQ(read("0,1\n2,3\n"), (Values{0, 1, 2, 3}));
  EXPECT_EQ(read("7\n"), Values{7});
  EXPECT_EQ(read("#f00,1,5\n#0f0,3,4\n", {.columns = "2-3"}), (Values{1, 5, 3, 4}));
  EXPECT_TRUE(refused("NA,NA\n3,4\n5,6\n", {"line 1", "'NA'"}));
  EXPECT_TRUE(refused(",2\n3,4\n5,6\n", {"line 1", "empty"}));
  EXPECT_TRUE(refused("1\n3,4\n5,6\n", {"line 1", "1 cells", "2 columns"}));
  EXPECT_TRUE(refused("x,y\nabc,def\n3,4\n5,6\n", {"line 2", "'abc'"}));
  EXPECT_TRUE(refused("1.5,4kg\n3,4\n5,6\n", {"line 1", "--header"}));
}

TEST(Tables, HeadersOfNumbers) {
  const char* pandas = "0,1\n1.5,-2\n30,4.25\n";
  EXPECT_TRUE(refused(pandas, {"line 1", "--header"}));
  EXPECT_EQ(read(pandas, {.header = true}), (Values{1.5, -2, 30, 4.25}));
  EXPECT_EQ(read(pandas, {.header = false}), (Values{0, 1, 1.5, -2, 30, 4.25}));
  EXPECT_EQ(read(",0,1\n0,7,9\n1,8,3\n", {.columns = "2-3"}), (Values{7, 9, 8, 3}));
  EXPECT_EQ(read(",x\n0,7\n1,8\n", {.columns = "x"}), (Values{7, 8}));
  EXPECT_EQ(read("Sales,\n2019,2020\n7,9\n8,3\n", {.header = true}), (Values{7, 9, 8, 3}));
  const char* years = "land,2019,2020\nA,7,9\nB,8,3\n";
  EXPECT_TRUE(refused(years, {"--header"}, {.columns = "2-3"}));
  EXPECT_EQ(read(years, {.header = true, .columns = "2020"}), (Values{9, 3}));
}

/// Twelve lines, with each `#` replaced by the line's number from `first` on.
std::string twelve(const std::string& pattern, int first = 0) {
  std::string text;
  for (int row = first; row < first + 12; ++row) {
    for (const char c : pattern) text += c == '#' ? std::to_string(row) : std::string(1, c);
  }
  return text;
}

TEST(Tables, AHeaderOfNumbersIsNeverTakenForARow) {
  for (const auto& [header, row] : std::vector<std::pair<std::string, std::string>>{
           {"0,1\n", "70,#\n"},
           {"0,1,2\n", "7,#,3\n"},
           {"0\n", "#.5\n"},
           {"1,2,3\n", "0.5,#,3\n"},
           {"400,410,420\n", "0.5,#,3\n"},
           {"0.5,1,1.5,2,2.5,3,3.5,4\n", "0.5,#,3,1,1,1,1,1\n"}}) {
    const std::string text = header + twelve(row);
    EXPECT_TRUE(refused(text, {"line 1", "--header"}));
    EXPECT_EQ(indexed(text, {.header = true}).rows(), 12) << header;
    EXPECT_EQ(indexed(text, {.header = false}).rows(), 13) << header;
  }
  EXPECT_EQ(indexed("0\n" + twelve("#\n")).rows(), 13);
  EXPECT_EQ(indexed("3,5,9\n" + twelve("7,#,3\n")).rows(), 13);
  EXPECT_EQ(indexed("0\n" + twelve("#.5\n"), {.trusts_first_row = true}).rows(), 13);
  EXPECT_EQ(read(",0\n0,1.5\n1,2\n", {.columns = "2"}), (Values{1.5, 2}));
}

TEST(Tables, RowLabelsMayLackAHeaderCell) {
  for (const char* text : {"x,y\n0,1.5,-2\n1,30,4.25\n2,5,600\n",
                           "     x     y\n0  1.5    -2\n1   30  4.25\n2    5   600\n",
                           "\"x\" \"y\"\n\"p\" 1.5 -2\n\"q\" 30 4.25\n\"r\" 5 600\n"}) {
    EXPECT_TRUE(refused(text, {"--columns x,y"}));
    EXPECT_EQ(read(text, {.columns = "x,y"}), clean) << text;
  }
  EXPECT_TRUE(refused("Field survey\n4 1 2\n9 3 4\n", {"line 1", "--skip-lines"}));
  EXPECT_TRUE(refused(twelve("#,0.5,7\n", 5), {"index", "--columns 2-3"}));
}

TEST(Tables, RowsOfMissingValuesAreNotLostSilently) {
  EXPECT_TRUE(refused("x\n1\n\"\"\n2\n3\n", {"line 3", "empty"}));
  EXPECT_TRUE(refused("\"\"\n\"\"\n", {"line 2", "cell is empty"}));
  EXPECT_TRUE(refused("\"\"\n", {"line 1", "cell is empty"}, {.header = false}));
  for (std::size_t piece_bytes = 1; piece_bytes < 20; ++piece_bytes) {
    EXPECT_EQ(indexed("x,y\n,\n1,2\n\n,\n3,4\n,\n", {}, piece_bytes).empty_rows(), 3);
  }
}

TEST(Tables, LongStretchesOfPlainLinesHideNoOddOne) {
  std::mt19937 random(1);
  const std::vector<std::string> odd_notes{"\"a,\n,b\"", "5\" disk", " \"a,b\"", ""};
  const std::vector<std::string> odd_ends{"\r", "\n\n", "\r\n\r\n", "\n,,,,,\n", "\n \t\n"};
  std::string text = "a,b,c,x,d,e\n";
  Values expected;
  for (int row = 0; row < 20000; ++row) {
    const auto mostly = [&](const std::string& usual, const std::vector<std::string>& odd) {
      return random() % 400 == 0 ? odd[random() % odd.size()] : usual;
    };
    for (int column = 0; column < 3; ++column) {
      text += mostly(std::string(1 + random() % 40, 'n'), odd_notes) + ',';
    }
    text += std::to_string(row) + ",d,e" + mostly(row < 10000 ? "\n" : "\r\n", odd_ends);
    expected.push_back(row);
  }
  const io::TableOptions options{.columns = "x"};
  const io::Table line_by_line = indexed(text, options, 100);
  for (const std::size_t piece_bytes : {300, 1000, 7777, 100000}) {
    const io::Table table = indexed(text, options, piece_bytes);
    EXPECT_EQ(values_of(table), expected) << piece_bytes;
    EXPECT_EQ(table.line_of(19999), line_by_line.line_of(19999));
    EXPECT_EQ(table.empty_rows(), line_by_line.empty_rows());
  }
  const std::string rows = twelve(twelve("a,b,c,1,d,e\n"));
  EXPECT_TRUE(refused(rows + "a,b\n" + rows, {"line 145", "2 cells"}, {.columns = "4"}));
  EXPECT_TRUE(refused(rows + "Total,b,c,1,d,e\n", {"line 145", "totals"}, {.columns = "4"}));
}

TEST(Tables, TitleWithoutHeaderNeedsAFlag) {
  const char* text = "Field survey of May\n1.5,-2\n30,4.25\n5,600\n";
  EXPECT_TRUE(refused(text, {"line 1", "--skip-lines"}));
  EXPECT_EQ(read(text, {.skip_lines = 1}), clean);
}

TEST(Tables, DecimalMarksAreNeverGuessed) {
  EXPECT_TRUE(refused("x;y\n1,234;5\n2,500;6\n", {"line 2", "'1,234'", "--decimal"}));
  EXPECT_TRUE(refused("x;y\n1.234;5\n987;6\n", {"line 2", "'1.234'", "--decimal"}));
  EXPECT_TRUE(refused("x;y\n1,5;2,5\n1.234;6\n", {"line 3", "--decimal"}));
  EXPECT_TRUE(refused("x,y\n\"1,234\",5.5\n", {"'1,234'", "--decimal"}));
  EXPECT_EQ(read("x;y\n1,234;0,5\n"), (Values{1.234, 0.5}));
  EXPECT_EQ(read("x,y\n1.234,5\n"), (Values{1.234, 5}));
  EXPECT_EQ(read("x;y\n1.234,5;1.234\n", {.decimal_mark = ','}), (Values{1234.5, 1234}));
  EXPECT_EQ(read("x,y\n\"1,234.5\",1.234\n", {.decimal_mark = '.'}), (Values{1234.5, 1.234}));
  EXPECT_TRUE(refused("x;y\n1.5;2\n", {"'1.5'"}, {.decimal_mark = ','}));

  const char* one_column = "height\n1,5\n2,25\n";
  EXPECT_TRUE(refused(one_column, {"line 1", "--decimal"}));
  EXPECT_EQ(read(one_column, {.decimal_mark = ','}), (Values{1.5, 2.25}));
}

TEST(Tables, BadCellsNameLineAndColumn) {
  const std::string top = "x,y\n1,2\n\n3,4\n5,6\n";
  EXPECT_TRUE(refused(top + "7,\n", {"t.csv", "line 6", "column 2 'y'", "empty"}));
  for (const char* cell : {"NaN", "-inf", "1e999", "12 kg", "(3)", "0x10", "+-1", "1.2.3", "5%"}) {
    EXPECT_TRUE(refused(top + cell + ",8\n", {"line 6", "column 1 'x'", cell}));
  }
  EXPECT_TRUE(refused(top + top, {"line 6", "repeats the header"}));
  EXPECT_TRUE(refused(top + "7,8,9\n", {"line 6", "3 cells", "2 columns"}));
  EXPECT_TRUE(refused(top + "\"7,8\n9,10\n", {"line 6", "quote"}));
  EXPECT_TRUE(refused("n,x\n\"a,1\nb,2\n\"c\",3\n", {"line 2", "line 4"}, {.columns = "2"}));
  EXPECT_TRUE(refused("n,x\na,1\nb,2\nTotal,3\n", {"line 4", "totals"}, {.columns = "x"}));
  EXPECT_TRUE(refused("x,y\n-,kg\n1,2\n3,4\n", {"line 2", "units"}));
  EXPECT_TRUE(refused("\xff\xfex", {"UTF-16"}));
}

TEST(Tables, MessagesShowWhatIsInvisibleAndCutNoCharacter) {
  const std::string top = "x,y\n1,2\n3,4\n5,6\n7,";
  EXPECT_TRUE(refused(top + "caf\xe9\n", {R"('caf\x{e9}')"}));
  EXPECT_TRUE(refused(top + "1\u200b0\n", {R"('1\u{200b}0')"}));
  const std::string start(47, 'a');
  EXPECT_TRUE(refused(top + start + "éé\n", {'\'' + start + "é...'"}));
}

TEST(Tables, ColumnsByNameNumberAndRange) {
  const char* text = "name,a,\"b, c\",Up-Down ,a2\n\"p, \"\"q\"\"\",1,2,3,4\nr,5,6,7,8\n";
  EXPECT_EQ(read(text, {.columns = "a2, up-down"}), (Values{4, 3, 8, 7}));
  EXPECT_EQ(read(text, {.columns = "\"b, c\""}), (Values{2, 6}));
  EXPECT_EQ(read(text, {.columns = "2,4-5"}), (Values{1, 3, 4, 5, 7, 8}));
  EXPECT_EQ(read(text, {.saved_columns = {"a2", "b, c"}}), (Values{4, 2, 8, 6}));
  EXPECT_TRUE(refused(text, {"'z'", "1 'name'", "5 'a2'"}, {.columns = "z"}));
  EXPECT_TRUE(refused(text, {"'0'"}, {.columns = "0"}));
  EXPECT_TRUE(refused(text, {"'4-6'"}, {.columns = "4-6"}));
  EXPECT_TRUE(refused(text, {"twice"}, {.columns = "a,2"}));
  EXPECT_TRUE(refused("a,a\n1,2\n", {"give a number"}, {.columns = "a"}));
}

TEST(Tables, TextAndIdentifiersNeedColumns) {
  EXPECT_TRUE(refused("city,x,y\nOslo,1,2\n", {"'Oslo'", "1 'city'", "--columns x,y"}));
  EXPECT_TRUE(refused("1,5,3,A\n4,5,6,B\n", {"--columns 1-3"}));
  for (const std::string name : {"id", "ID", "", "Unnamed: 0", "index", "user_id", "CustomerID"}) {
    EXPECT_TRUE(refused(name + ",x,y\n17,1,2\n4,3,4\n", {"id or an index", "--columns x,y"}));
  }
  EXPECT_EQ(read("acid,GRID\n1,2\n"), (Values{1, 2}));
  std::string counted;
  for (int row = 1; row <= 12; ++row) counted += std::to_string(row) + ",0.5,7\n";
  EXPECT_TRUE(refused(counted, {"index", "--columns 2-3"}));
}

TEST(Tables, PiecesMayBeginAnywhere) {
  std::mt19937 random(1);
  const std::vector<std::string> notes{"a",     "5\" disk", "\"\n9,9\n\"", "\"\"\"\r\n\"\"\"",
                                       "\",\"", ""};
  const std::vector<std::string> ends{"\n", "\r\n", "\r", "\n\n", "\n,\n"};
  std::string text = "note,x\n";
  Values expected;
  for (int row = 0; row < 60; ++row) {
    text +=
        notes[random() % notes.size()] + ',' + std::to_string(row) + ends[random() % ends.size()];
    expected.push_back(row);
  }
  const io::TableOptions options{.columns = "x"};
  const io::Table whole = indexed(text, options);
  for (std::size_t piece_bytes = 1; piece_bytes < 40; ++piece_bytes) {
    const io::Table table = indexed(text, options, piece_bytes);
    ASSERT_EQ(values_of(table), expected) << piece_bytes;
    for (std::size_t row = 0; row < expected.size(); ++row) {
      ASSERT_EQ(table.line_of(row), whole.line_of(row));
    }
  }
  EXPECT_EQ(indexed("note,x\r\n\"a\r\nb\",1\r\n\r\nc,2\r\n", options, 3).line_of(1), 5);
}

TEST(Tables, NumbersAreCorrectlyRounded) {
  // Ties between two doubles and their neighbours, then every length of every part.
  std::vector<std::string> numbers{
      "9.007199254740993e15",  "9.007199254740995e15",    "4.5035996273704965e15",
      "4.5035996273704975e15", "4.503599627370496501e15", "9999999.999999999999",
      "-0.000000000"};
  std::mt19937 random(1);
  const auto digits = [&](std::size_t count) {
    std::string text(count, '0');
    for (char& c : text) c = static_cast<char>('0' + random() % 10);
    return text;
  };
  while (numbers.size() < 100000) {
    std::string number = random() % 2 == 0 ? "" : "-";
    number += digits(1 + random() % (1 + random() % 10));
    if (random() % 8 != 0) number.append(".").append(digits(random() % 27));
    if (random() % 3 == 0)
      number.append(random() % 2 == 0 ? "e-" : "E+").append(digits(1 + random() % 2));
    numbers.push_back(number);
  }
  numbers.insert(numbers.begin(), 20, "0");  // The short cut keeps clear of the text's start.
  std::string text;
  for (const std::string& number : numbers) text.append(number).append("\n");
  const Values values = read(text, {.header = false});
  ASSERT_EQ(values.size(), numbers.size());
  for (std::size_t at = 0; at < values.size(); ++at) {
    ASSERT_EQ(bytes_of<double>({values[at]}), bytes_of<double>({std::stod(numbers[at])}))
        << numbers[at];
  }
}

TEST(Tables, Limits) {
  std::string wide;
  for (std::size_t column = 0; column <= io::max_columns; ++column) wide += "1,";
  EXPECT_TRUE(refused(wide, {"line 1", "1048576 columns"}));
  EXPECT_TRUE(refused(std::string(io::max_line_bytes + 1, 'x'), {"line 1", "67108864 bytes"},
                      {.separator = ','}));
}

TEST(Tables, CellsAreWrittenUnchangedUnlessTheyWouldRun) {
  const auto written = [](std::string_view text) {
    std::string out;
    io::append_cell(out, text, ',');
    return out;
  };
  for (const char* text : {"00501", "-1.5", "+4", "-1e-3", " a ", "-", "a=b", "-5%", ""}) {
    EXPECT_EQ(written(text), text);
  }
  for (const std::string text : {"=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "\t=1"}) {
    EXPECT_EQ(written(text), '\'' + text);
  }
  EXPECT_EQ(written("=F(\"a\",1)"), "\"'=F(\"\"a\"\",1)\"");
  EXPECT_EQ(written("a\nb"), "\"a\nb\"");
}

}  // namespace
}  // namespace starmeans::test
