#include "runtime/io/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/io/plain_rows.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::io {

Table::Table(Path path, std::string_view text, const TableOptions& options, std::size_t piece_bytes)
    : path_(std::move(path)),
      text_(text),
      piece_bytes_(piece_bytes),
      allows_non_finite_(options.allow_non_finite),
      layout_(table_layout(path_, text, options)) {
  if (!layout_.names.empty()) selection_ = select_columns(path_, layout_, options);
  layout_.sample = {};
}

std::size_t Table::pieces() const {
  return ceil_div<std::size_t>(text_.size() - layout_.data.offset, piece_bytes_);
}

/// A piece has the records that begin between its cut and the next.
std::uint64_t Table::cut(std::size_t piece) const {
  return std::min<std::uint64_t>(layout_.data.offset + piece * piece_bytes_, text_.size());
}

std::string_view Table::text_of_piece(std::size_t piece) const {
  return text_.substr(cut(piece), piece_bytes_);
}

PieceScan Table::scan(std::size_t piece) const {
  std::uint64_t begin = cut(piece);
  const auto begins_line = [&] {
    return text_[begin - 1] == '\n' || (text_[begin - 1] == '\r' && text_[begin] != '\n');
  };
  while (piece > 0 && begin < cut(piece + 1) && !begins_line()) ++begin;
  try {
    return scan_from({.offset = begin, .line = 0}, piece);
  } catch (const InputError&) {
    return {};  // Either the piece begins inside quotes, or `index` reports it with its line.
  }
}

PieceScan Table::scan_from(Position start, std::size_t piece) const {
  RecordReader reader(path_, text_, layout_.separator, start);
  PieceScan scan{.begin = start.offset};
  for (const std::uint64_t end = cut(piece + 1); reader.skip(end); ++scan.rows) {
    scan.last_row = reader.current();
    scan.rows += reader.skip_plain_lines(end);
  }
  scan.empty_rows = reader.empty_rows();
  scan.last_row.line -= start.line;
  scan.end = reader.next().offset;
  scan.lines = reader.next().line - start.line;
  return scan;
}

void Table::index(std::span<const PieceScan> scans) {
  Position start = layout_.data;
  Position last_row;
  for (std::size_t piece = 0; piece < scans.size(); ++piece) {
    const bool holds = scans[piece].begin == start.offset && scans[piece].end != 0;
    const PieceScan scan = holds ? scans[piece] : scan_from(start, piece);
    if (scan.rows > 0) last_row = {scan.last_row.offset, start.line + scan.last_row.line};
    empty_rows_ += scan.empty_rows;
    starts_.push_back(start);
    first_rows_.push_back(rows() + scan.rows);
    start = {scan.end, start.line + scan.lines};
  }
  if (rows() > 1) refuse_totals(last_row);
}

void Table::refuse_totals(Position last_row) const {
  Cells cells;
  RecordReader(path_, text_, layout_.separator, last_row).read(cells);
  for (const std::string_view cell : cells) {
    std::string_view label = content_of(cell);
    if (label.empty()) continue;
    if (label.ends_with(':')) label.remove_suffix(1);
    if (is_one_of(lower_case(label),
                  {"total", "totals", "grand total", "sum", "summe", "gesamt"})) {
      reject(path_, fmt::format("line {} begins with {} and looks like a row of totals; delete it, "
                                "or move it up if it is data",
                                last_row.line, shown(label)));
    }
    return;
  }
}

RowRange Table::rows_of_piece(std::size_t piece) const {
  return {first_rows_[piece], first_rows_[piece + 1] - first_rows_[piece]};
}

RecordReader Table::reader_at(std::uint64_t row) const {
  const auto piece = static_cast<std::size_t>(std::ranges::upper_bound(first_rows_, row) -
                                              first_rows_.begin() - 1);
  RecordReader reader(path_, text_, layout_.separator, starts_[piece]);
  for (std::uint64_t passed = first_rows_[piece]; passed < row; ++passed) reader.skip();
  return reader;
}

std::uint64_t Table::line_of(std::uint64_t row) const {
  RecordReader reader = reader_at(row);
  reader.skip();
  return reader.current().line;
}

void Table::read_cells(RecordReader& reader, Cells& cells) const {
  if (!reader.read(cells)) reject(path_, "changed while it was being read");
  if (layout_.fits(cells)) return;
  const std::uint64_t line = reader.current().line;
  const char* way_out = line == line_of(0) && !layout_.has_header
                            ? "if it is a title, pass over it with --skip-lines; if the separator "
                              "is another, give --separator or --decimal"
                            : "mend or delete the line, and quote cells that hold the separator";
  reject(path_,
         fmt::format("line {} begins with {} and has {} cells, but the table has {} "
                     "columns; {}",
                     line, shown(cells.front()), cells.size(), layout_.names.size(), way_out));
}

void Table::for_each_row(RowRange rows, const std::function<void(const Cells&)>& visit) const {
  if (rows.count == 0) return;
  RecordReader reader = reader_at(rows.first);
  Cells cells;
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    read_cells(reader, cells);
    visit(cells);
  }
}

void Table::read(RowRange rows, double* values, double* weights) const {
  if (rows.count == 0) return;
  const auto take = [&](const auto& number_in) {
    for (const std::size_t column : selection_.columns) *values++ = number_in(column);
    if (selection_.weight) *weights++ = number_in(*selection_.weight);
  };
  RecordReader reader = reader_at(rows.first);
  PlainRows plain(layout_, selection_);
  Cells cells;
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    if (const char* line_end = plain.parse(reader)) {
      reader.pass_line(line_end);
      take([&](std::size_t column) { return plain[column]; });
      continue;
    }
    read_cells(reader, cells);
    take([&](std::size_t column) {
      auto number = parse_number(content_of(cells[column]), selection_.notation);
      if (!number && allows_non_finite_) number = parse_non_finite(content_of(cells[column]));
      if (!number) reject_cell(cells, reader.current().line, column);
      return *number;
    });
  }
}

void Table::reject_cell(const Cells& cells, std::uint64_t line, std::size_t column) const {
  const std::string_view text = content_of(cells[column]);
  std::string problem = shown(text);
  if (layout_.has_header && !text.empty() && same_name(text, layout_.names[column])) {
    problem +=
        " repeats the header; delete the line, or give the files that were joined one by one";
  } else if (line == line_of(0) && (cells.size() > 1 || !text.empty()) &&
             std::ranges::none_of(cells, holds_number)) {
    problem +=
        " is not a number, nor is any cell of this first row; if it holds a title, units "
        "or a second header, delete it";
  } else if (text.empty()) {
    problem = "the cell is empty; fill it in, delete the row, or leave the column out of --columns";
  } else if (holds_number(text)) {
    problem +=
        " could have a decimal mark or a thousands separator; give --decimal point or "
        "--decimal comma, and use that mark throughout";
  } else if (is_missing_value(text)) {
    problem +=
        " is not a finite number; fill it in, delete the row, or leave the column out of "
        "--columns";
  } else {
    problem +=
        " is not a number; write it like -12.5 or 1.25e3, or leave the column out of "
        "--columns";
  }
  reject(path_,
         fmt::format("line {}, column {}: {}", line, describe_column(layout_, column), problem));
}

}  // namespace starmeans::io
