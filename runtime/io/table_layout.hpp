#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/io/records.hpp"

namespace starmeans::io {

/// What the user says about text tables. The readers find out whatever is left unset.
struct TableOptions {
  std::optional<char> separator{};
  std::optional<char> decimal_mark{};
  std::optional<bool> header{};
  std::uint64_t skip_lines = 0;
  /// Names, numbers from 1 and ranges, with commas between them.
  std::optional<std::string> columns{};
  /// The exact names to take if `columns` is unset.
  std::vector<std::string> saved_columns{};
  std::optional<std::string> weight_column{};
  bool allow_identifiers = false;
  bool allow_non_finite = false;  ///< Reads nan and inf as those values.
  /// Takes an odd first row of numbers for data, because the caller checks the count of rows.
  bool trusts_first_row = false;
};

/// Fewer rows than this may show any pattern by chance.
inline constexpr std::size_t telling_rows = 10;

inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// The shape of a table, as its first records show it.
struct TableLayout {
  char separator = ',';
  bool has_header = false;
  /// One per column; "column_1" and so on without a header. None if the text has no record.
  std::vector<std::string> names;
  Position data;              ///< Where the rows begin.
  std::vector<Cells> sample;  ///< The first rows that have the right width.

  /// Whether a record has every column, and nothing but empty cells beyond them.
  [[nodiscard]] bool fits(const Cells& cells) const;
};

/// Passes over nothing but comments and the lines above a header, so that no row can be lost.
/// Throws InputError where it cannot tell a header from a row.
TableLayout table_layout(const Path& path, std::string_view text, const TableOptions& options);

/// Whether a cell holds a number, with either decimal mark.
bool holds_number(std::string_view cell);
/// Whether it holds neither a number nor the mark of a missing one.
bool holds_word(std::string_view cell);

}  // namespace starmeans::io
