#include "runtime/io/matrix_market.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "runtime/io/table_layout.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::io {
namespace {

constexpr std::string_view banner = "%%matrixmarket";

bool parse_value(std::string_view word, double& value) {
  const auto [end, error] = fast_float::from_chars(word.begin(), word.end(), value);
  return error != std::errc::invalid_argument && end == word.end();
}

/// Unlike a table's, it may be NaN or infinite.
double take_value(Lines& lines) {
  if (lines.at_end()) lines.fail("the value is missing");
  std::string_view text = lines.word();
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double number = 0;
  if (parse_value(text, number)) return number;
  // Fortran writes 1.5D+03.
  std::string plain = lower_case(text);
  std::ranges::replace(plain, 'd', 'e');
  if (!parse_value(plain, number)) {
    lines.fail(shown(text) + " is not a number such as -12.5 or 1.25e3");
  }
  return number;
}

}  // namespace

/// Whole lines of an array, for one task.
struct MatrixMarket::Piece {
  std::string_view text;
  std::uint64_t lines = 0;  ///< In it at first, and then before it.
  std::uint64_t entries = 0;
};

struct MatrixMarket::Block {
  gemm::Range rows;
  gemm::Range columns;
  gemm::Matrix<double> values;
  Symmetry symmetry;

  [[nodiscard]] bool has(std::size_t row, std::size_t column) const {
    return row - rows.first < rows.count && column - columns.first < columns.count;
  }

  void add(std::size_t row, std::size_t column, double value) const {
    if (has(row, column)) values(row - rows.first, column - columns.first) += value;
    if (symmetry == Symmetry::general || row == column || !has(column, row)) return;
    values(column - rows.first, row - columns.first) += symmetry == Symmetry::skew ? -value : value;
  }
};

bool is_matrix_market(std::string_view text) {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  // Some writers put only one percent sign.
  const std::string start = lower_case(text.substr(0, banner.size()));
  return start == banner || start.starts_with(banner.substr(1));
}

MatrixMarket::MatrixMarket(Path path, std::string_view text, std::size_t piece_bytes)
    : path_(std::move(path)), piece_bytes_(piece_bytes) {
  Lines lines(path_, plain_text(path_, text));
  if (!is_matrix_market(text)) {
    reject(path_, "does not begin with a line like %%MatrixMarket matrix coordinate real general");
  }
  read_banner(lines);
  read_sizes(lines);
  body_ = lines.rest();
  lines_before_body_ = lines.number();
}

void MatrixMarket::read_banner(Lines& lines) {
  lines.next(true);
  lines.word();
  const auto choice = [&](std::initializer_list<std::string_view> choices) {
    std::string word = lower_case(lines.word());
    if (!is_one_of(word, choices)) {
      lines.fail(fmt::format("where it has {}, only {} can be read", shown(word),
                             fmt::join(choices, ", ")));
    }
    return word;
  };
  choice({"matrix"});
  has_coordinates_ = choice({"coordinate", "array"}) == "coordinate";
  is_pattern_ = choice({"real", "double", "integer", "unsigned-integer", "pattern"}) == "pattern";
  const std::string symmetry = choice({"general", "symmetric", "skew-symmetric", "hermitian"});
  if (symmetry != "general") {
    symmetry_ = symmetry == "skew-symmetric" ? Symmetry::skew : Symmetry::symmetric;
  }
  if (is_pattern_ && !has_coordinates_) lines.fail("only a coordinate file can be a pattern");
}

void MatrixMarket::read_sizes(Lines& lines) {
  if (!lines.next()) reject(path_, "ends before the line with its sizes");
  constexpr std::uint64_t most = std::numeric_limits<int>::max();
  rows_ = lines.whole("count of rows", 0, most);
  columns_ = lines.whole("count of columns", 0, most);
  if (symmetry_ != Symmetry::general && rows_ != columns_) {
    lines.fail("a matrix with a symmetry must be square");
  }
  if (has_coordinates_) {
    entries_ = lines.whole("count of entries", 0, std::numeric_limits<std::int64_t>::max());
  } else if (symmetry_ == Symmetry::general) {
    entries_ = rows_ * columns_;
  } else {
    entries_ = rows_ * (rows_ + 1) / 2 - (symmetry_ == Symmetry::skew ? rows_ : 0);
  }
  lines.end(has_coordinates_ ? "the counts of rows, columns and entries"
                             : "the counts of rows and columns, as the banner says array");
}

void MatrixMarket::read(Spread spread, gemm::Range rows, gemm::Range columns,
                        gemm::Matrix<double> zeros) const {
  const Block block{rows, columns, zeros, symmetry_};
  if (has_coordinates_) return read_coordinates(block);

  std::vector<Piece> pieces;
  for (std::string_view rest = body_; !rest.empty();) {
    const std::string_view before = rest;
    rest.remove_prefix(std::min(piece_bytes_, rest.size()));
    take_line(rest);
    pieces.push_back({before.substr(0, before.size() - rest.size())});
  }
  spread(pieces.size(), [&](std::size_t index) {
    Piece& piece = pieces[index];
    Lines lines(path_, piece.text);
    while (lines.next()) ++piece.entries;
    piece.lines = lines.number();
  });
  std::uint64_t lines = lines_before_body_;
  std::uint64_t entries = 0;
  for (Piece& piece : pieces) {
    lines += std::exchange(piece.lines, lines);
    entries += std::exchange(piece.entries, entries);
  }
  check_count(entries);
  spread(pieces.size(), [&](std::size_t index) { read_array(pieces[index], block); });
}

std::size_t MatrixMarket::top_of(std::size_t column) const {
  if (symmetry_ == Symmetry::general) return 0;
  return symmetry_ == Symmetry::skew ? column + 1 : column;
}

void MatrixMarket::read_array(const Piece& piece, const Block& block) const {
  std::size_t column = 0;
  std::size_t row = top_of(0) + piece.entries;
  for (Lines lines(path_, piece.text, piece.lines); lines.next(); ++row) {
    while (row >= rows_) row = row - rows_ + top_of(++column);
    if (!block.has(row, column) && (symmetry_ == Symmetry::general || !block.has(column, row)))
      continue;
    block.add(row, column, take_value(lines));
    lines.end("one value, as the banner says array");
  }
}

void MatrixMarket::read_coordinates(const Block& block) const {
  std::uint64_t entries = 0;
  bool has_lower = false;
  bool has_upper = false;
  for (Lines lines(path_, body_, lines_before_body_); lines.next(); ++entries) {
    const std::size_t row = lines.whole("row", 1, rows_) - 1;
    const std::size_t column = lines.whole("column", 1, columns_) - 1;
    const double value = is_pattern_ ? 1 : take_value(lines);
    lines.end(is_pattern_ ? "a row and a column" : "a row, a column and a value");
    has_lower = has_lower || row > column;
    has_upper = has_upper || row < column;
    if (symmetry_ != Symmetry::general && has_lower && has_upper) {
      lines.fail("entries lie on both sides of the diagonal, so the banner should say general");
    }
    if (symmetry_ == Symmetry::skew && row == column && value != 0) {
      lines.fail("a skew-symmetric matrix has zeros on its diagonal");
    }
    block.add(row, column, value);
  }
  check_count(entries);
}

void MatrixMarket::check_count(std::uint64_t found) const {
  if (found == entries_) return;
  reject(path_,
         fmt::format("has {} lines of entries, but its header calls for {}; {}", found, entries_,
                     found < entries_ ? "it is truncated, or has several on a line"
                                      : "the sizes or the symmetry there are wrong"));
}

}  // namespace starmeans::io
