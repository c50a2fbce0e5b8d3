#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/io/columns.hpp"
#include "runtime/io/row_store.hpp"
#include "runtime/io/table_layout.hpp"

namespace starmeans::io {

/// What a piece of a table holds, if a record begins at its first line.
struct PieceScan {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;  ///< 0 if the scan met damage.
  std::uint64_t lines = 0;
  std::uint64_t rows = 0;
  std::uint64_t empty_rows = 0;
  Position last_row{};  ///< Its line counts from 0 at `begin`.
};

/// A text table in someone else's memory. Its pieces are first counted, in any order and on any
/// rank; then any of its rows can be read, by many threads at once.
class Table {
 public:
  static constexpr std::size_t default_piece_bytes = std::size_t{1} << 20;

  Table(Path path, std::string_view text, const TableOptions& options,
        std::size_t piece_bytes = default_piece_bytes);

  [[nodiscard]] const TableLayout& layout() const { return layout_; }
  [[nodiscard]] const Selection& selection() const { return selection_; }
  [[nodiscard]] bool has_byte_order_mark() const { return text_.starts_with(byte_order_mark); }

  [[nodiscard]] std::size_t pieces() const;
  [[nodiscard]] std::string_view text_of_piece(std::size_t piece) const;
  [[nodiscard]] PieceScan scan(std::size_t piece) const;
  /// Takes the scans of all pieces, and repeats those that began inside a quoted cell.
  void index(std::span<const PieceScan> scans);

  [[nodiscard]] std::uint64_t rows() const { return first_rows_.back(); }
  /// Lines of bare separators, which are no rows: a spreadsheet's blank ones, or pandas' all-NaN.
  [[nodiscard]] std::uint64_t empty_rows() const { return empty_rows_; }
  [[nodiscard]] RowRange rows_of_piece(std::size_t piece) const;
  [[nodiscard]] std::uint64_t line_of(std::uint64_t row) const;

  /// Calls `visit` with the cells of each row. All rows have every column.
  void for_each_row(RowRange rows, const std::function<void(const Cells&)>& visit) const;
  /// Parses the selected columns into `values`, and the weight column, if any, into `weights`.
  void read(RowRange rows, double* values, double* weights) const;

 private:
  [[nodiscard]] std::uint64_t cut(std::size_t piece) const;
  [[nodiscard]] PieceScan scan_from(Position start, std::size_t piece) const;
  [[nodiscard]] RecordReader reader_at(std::uint64_t row) const;
  void read_cells(RecordReader& reader, Cells& cells) const;
  void refuse_totals(Position last_row) const;
  [[noreturn]] void reject_cell(const Cells& cells, std::uint64_t line, std::size_t column) const;

  Path path_;
  std::string_view text_;
  std::size_t piece_bytes_;
  bool allows_non_finite_;
  TableLayout layout_;
  Selection selection_;
  std::vector<Position> starts_;
  std::vector<std::uint64_t> first_rows_{0};
  std::uint64_t empty_rows_ = 0;
};

}  // namespace starmeans::io
