#include "runtime/io/table_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/io/limits.hpp"
#include "runtime/io/numbers.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::io {
namespace {

struct Record {
  Position position;
  Cells cells;
};
using Records = std::vector<Record>;

bool is_filled(std::string_view cell) { return !content_of(cell).empty(); }

std::size_t filled_width(const Cells& cells) {
  return static_cast<std::size_t>(cells.rend() -
                                  std::find_if(cells.rbegin(), cells.rend(), is_filled));
}

/// What stands above everything else: lines to skip, Excel's "sep=;" and comments.
struct Preamble {
  Position end;
  std::optional<char> separator{};
  std::string_view last_comment{};  ///< numpy.savetxt writes its header as one.
};

Preamble read_preamble(std::string_view text, std::uint64_t skip_lines) {
  Preamble preamble{.end = {.offset = text.starts_with(byte_order_mark) ? 3U : 0U}};
  for (Position& at = preamble.end; at.offset < text.size(); ++at.line) {
    const std::string_view rest = text.substr(at.offset, max_line_bytes);
    const std::string_view line(rest.begin(), std::ranges::find_if(rest, is_line_end));
    if (at.line > skip_lines) {
      if (line.size() == 5 && line.starts_with("sep=") && line.back() != '"') {
        preamble.separator = line.back();
      } else if (line.starts_with("# ") || line.starts_with("% ")) {
        preamble.last_comment = line.substr(2);
      } else if (!is_one_of(trimmed(line), {"", "#", "%"})) {
        break;
      }
    }
    const std::size_t line_end = rest.substr(line.size()).starts_with("\r\n") ? 2 : 1;
    at.offset += std::min(line.size() + line_end, rest.size());
  }
  return preamble;
}

/// A damaged record ends the sample. Reading the rows reports it, if the separator is the true one.
Records read_sample(const Path& path, std::string_view text, char separator, Position start) {
  constexpr std::size_t most_records = 200;
  constexpr std::size_t least_records = 4;
  constexpr std::size_t enough_bytes = std::size_t{1} << 17;
  RecordReader reader(path, text, separator, start);
  Records records;
  try {
    for (Cells cells; records.size() < most_records && reader.read(cells);) {
      records.push_back({reader.current(), cells});
      if (records.size() >= least_records && reader.next().offset - start.offset > enough_bytes) {
        break;
      }
    }
  } catch (const InputError&) {
    return records;
  }
  return records;
}

/// How well one separator explains the sample.
struct Split {
  char separator = ',';
  Records records{};
  std::size_t cells = 0;    ///< The usual number in a record that has numbers.
  std::size_t regular = 0;  ///< Records with that many.
  std::size_t digits = 0;   ///< Bytes of the numbers in those.
};

Split try_separator(const Path& path, std::string_view text, char separator, Position start) {
  Split split{.separator = separator, .records = read_sample(path, text, separator, start)};
  struct Tally {
    std::size_t numeric = 0;
    std::size_t records = 0;
    std::size_t digits = 0;
  };
  std::map<std::size_t, Tally> tallies;
  for (const Record& record : split.records) {
    std::size_t digits = 0;
    for (const std::string_view cell : record.cells) {
      if (holds_number(cell)) digits += content_of(cell).size();
    }
    Tally& tally = tallies[record.cells.size()];
    tally = {tally.numeric + (digits > 0 ? 1 : 0), tally.records + 1, tally.digits + digits};
  }
  std::size_t numeric = 0;
  for (const auto& [cells, tally] : tallies) {
    if (std::tie(tally.numeric, tally.records) < std::tie(numeric, split.regular)) continue;
    numeric = tally.numeric;
    split.cells = cells;
    split.regular = tally.records;
    split.digits = tally.digits;
  }
  return split;
}

Split find_separator(const Path& path, std::string_view text, Position start,
                     const TableOptions& options) {
  std::optional<Split> best;
  for (const char separator : {'\t', ';', '|', ',', whitespace}) {
    if (separator == options.decimal_mark) continue;
    Split split = try_separator(path, text, separator, start);
    if (split.cells < 2) continue;
    // Titles and text cells have spaces too, so whitespace has to find more numbers to win.
    if (!best ||
        (separator == whitespace
             ? split.regular >= best->regular && split.digits > best->digits
             : std::tie(split.regular, split.digits) > std::tie(best->regular, best->digits))) {
      best = std::move(split);
    }
  }
  if (best) return std::move(*best);
  return try_separator(path, text, options.decimal_mark == ',' ? ';' : ',', start);
}

/// Tells the header from titles above it and from rows, by the columns that hold numbers.
class HeaderFinder {
 public:
  /// `records` all have at least `width` cells, and there is at least one.
  HeaderFinder(const Path& path, const Records& records, std::size_t width, bool trusts_first_row)
      : path_(path), records_(records), trusts_first_row_(trusts_first_row) {
    const auto body = std::span(records).subspan(records.size() / 2);
    for (std::size_t column = 0; column < width; ++column) {
      const auto in_column = [&](const auto& test) {
        return std::ranges::count_if(body, [&](const Record& r) { return test(r.cells[column]); });
      };
      if (in_column(holds_number) > in_column(holds_word)) numeric_.push_back(column);
    }
  }

  /// The header, or nothing. With `certain`, the user has said that there is one.
  [[nodiscard]] const Record* find(bool certain) const {
    if (numeric_.empty()) return records_.data();
    const auto first_row = std::ranges::find_if(records_, [&](const Record& record) {
      return 2 * count(record, holds_number) > numeric_.size() || is_series_header(record);
    });
    const auto wordiest = std::ranges::max_element(
        records_.begin(), first_row, {}, [&](const Record& r) { return count(r, holds_word); });
    const bool is_above = wordiest != first_row && (numeric_.size() == 1 || !is_title(*wordiest)) &&
                          2 * count(*wordiest, holds_word) >= numeric_.size();
    if (certain && !is_above) {
      return &*std::find_if_not(records_.begin(), std::min(first_row, records_.end() - 1),
                                is_title);
    }
    const Record& candidate = is_above || first_row == records_.end() ? *wordiest : *first_row;
    if (certain || is_series_header(candidate)) return &candidate;

    const bool has_words = count(candidate, holds_word) > 0;
    if (has_words && count(candidate, holds_number) == 0) return &candidate;
    const std::optional<double> first = numbered_from(candidate);
    if (first && (has_words || (*first == 0 && !is_filled(candidate.cells.front())))) {
      return &candidate;
    }
    if (has_words || (first && could_be_numbered_names(candidate, *first)) ||
        (!trusts_first_row_ && stands_out(candidate))) {
      reject(path_, fmt::format("line {} could be column names or a row of data; give --header yes "
                                "or --header no",
                                candidate.position.line));
    }
    return nullptr;
  }

 private:
  template <class Test>
  [[nodiscard]] std::size_t count(const Record& record, const Test& test) const {
    return static_cast<std::size_t>(std::ranges::count_if(
        numeric_, [&](std::size_t column) { return test(record.cells[column]); }));
  }

  /// A spreadsheet pads a title with empty cells.
  static bool is_title(const Record& record) {
    return record.cells.size() > 1 && filled_width(record.cells) == 1;
  }

  /// pandas writes this above a Series and its index.
  [[nodiscard]] bool is_series_header(const Record& record) const {
    return &record == records_.data() && records_.size() > 1 && record.cells == Cells{"", "0"} &&
           records_[1].cells.front() == "0";
  }

  static bool holds_digits(std::string_view cell) {
    return is_filled(cell) && std::ranges::all_of(content_of(cell), is_digit);
  }

  /// The first number, if the record has several and they count up in ones.
  [[nodiscard]] std::optional<double> numbered_from(const Record& record) const {
    std::vector<double> numbers;
    for (const std::size_t column : numeric_) {
      const auto number = parse_number(content_of(record.cells[column]), any_notation);
      if (!number) continue;
      if (!holds_digits(record.cells[column])) return std::nullopt;
      if (!numbers.empty() && *number != numbers.back() + 1) return std::nullopt;
      numbers.push_back(*number);
    }
    return numbers.size() > 1 ? std::optional(numbers.front()) : std::nullopt;
  }

  /// pandas names columns 0, 1, 2, and statistics name them by year.
  [[nodiscard]] bool could_be_numbered_names(const Record& candidate, double first) const {
    const bool years = first >= 1900 && first <= 2100;
    const auto rows = rows_below(candidate);
    if ((first != 0 && !years) || rows.empty()) return false;
    if (!years && numeric_.size() < 4 && alone_is_whole(candidate)) return true;
    return (years || numeric_.size() >= 4 || rows.size() >= telling_rows) &&
           !numbered_from(rows.front());
  }

  /// Whether a record of numbers looks like no row below it, as wavelengths above spectra do.
  [[nodiscard]] bool stands_out(const Record& candidate) const {
    const auto rows = rows_below(candidate);
    if (rows.size() < telling_rows) return false;
    if (numeric_.size() == 1) return candidate.cells == Cells{"0"} && alone_is_whole(candidate);
    if (!rises(candidate)) return false;
    // Eight numbers rise by chance once in 40,320 times.
    return (numeric_.size() >= 3 && alone_is_whole(candidate)) ||
           (numeric_.size() >= 8 &&
            std::ranges::none_of(rows, [&](const Record& row) { return rises(row); }));
  }

  [[nodiscard]] std::span<const Record> rows_below(const Record& record) const {
    return {&record + 1, records_.data() + records_.size()};
  }

  [[nodiscard]] bool alone_is_whole(const Record& record) const {
    const auto is_whole = [&](const Record& r) {
      return count(r, holds_digits) == numeric_.size();
    };
    return is_whole(record) && std::ranges::none_of(rows_below(record), is_whole);
  }

  [[nodiscard]] bool rises(const Record& record) const {
    const auto number_in = [&](std::size_t column) {
      return parse_number(content_of(record.cells[column]), any_notation);
    };
    return std::ranges::adjacent_find(numeric_, std::greater_equal{}, number_in) == numeric_.end();
  }

  const Path& path_;
  const Records& records_;
  bool trusts_first_row_;
  std::vector<std::size_t> numeric_;
};

void take_names(const Cells& header, TableLayout& layout) {
  layout.has_header = true;
  for (std::size_t column = 0; column < layout.names.size(); ++column) {
    layout.names[column] = text_of(header[column]);
  }
}

/// R's write.table and pandas' to_string give the first column, of row labels, no header cell.
/// This adds an empty one.
void name_row_labels(Records& records, std::size_t width) {
  if (width < 3 || records.size() < 3) return;
  Cells& header = records.front().cells;
  if (header.size() + 1 != width || !std::ranges::all_of(header, holds_word)) return;
  const auto rows = std::span(records).subspan(1);
  const auto label_of = [](const Record& row) { return row.cells.front(); };
  const auto number_of = [&](const Record& row) {
    return parse_number(content_of(label_of(row)), {}).value_or(-2);
  };
  const auto breaks_count = [](double above, double below) { return below != above + 1; };
  const auto is_quoted = [](std::string_view cell) { return cell.starts_with('"'); };
  // A title may have as many words by chance, and then the first column is data.
  if (std::ranges::adjacent_find(rows, breaks_count, number_of) == rows.end() ||
      (std::ranges::all_of(header, is_quoted) && std::ranges::all_of(rows, is_quoted, label_of))) {
    header.insert(header.begin(), std::string_view{});
  }
}

}  // namespace

bool holds_number(std::string_view cell) {
  const std::string_view text = content_of(cell);
  return !text.ends_with(',') && !text.starts_with(',') &&
         (parse_number(text, any_notation) || parse_number(text, {.grouped = true}) ||
          parse_number(text, {.point = false, .comma = true, .grouped = true}));
}

bool holds_word(std::string_view cell) {
  return !holds_number(cell) && !is_missing_value(content_of(cell));
}

bool TableLayout::fits(const Cells& cells) const {
  return cells.size() == names.size() ||
         (cells.size() > names.size() && filled_width(cells) <= names.size());
}

TableLayout table_layout(const Path& path, std::string_view text, const TableOptions& options) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    reject(path, "is UTF-16 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')");
  }
  const Preamble preamble = read_preamble(text, options.skip_lines);
  const std::optional<char> separator = options.separator ? options.separator : preamble.separator;
  Split split = separator ? try_separator(path, text, *separator, preamble.end)
                          : find_separator(path, text, preamble.end, options);
  TableLayout layout;
  layout.separator = split.separator;
  layout.data = preamble.end;
  if (split.records.empty()) {
    RecordReader(path, text, layout.separator, layout.data).skip();  // Throws if it is damaged.
    return layout;
  }

  // Columns at the right that are empty throughout come from a trailing separator. The first
  // stays, so that rows of empty cells are reported.
  std::size_t width = 1;
  for (const Record& record : split.records) {
    if (record.cells.size() == split.cells) width = std::max(width, filled_width(record.cells));
  }
  for (std::size_t column = 0; column < width; ++column) {
    layout.names.push_back(fmt::format("column_{}", column + 1));
  }
  Records& records = split.records;
  if (options.header != false) name_row_labels(records, width);
  std::erase_if(records, [&](const Record& record) { return !layout.fits(record.cells); });

  const Record* header = options.header == false
                             ? nullptr
                             : HeaderFinder(path, records, width, options.trusts_first_row)
                                   .find(options.header.has_value());
  if (header != nullptr) {
    take_names(header->cells, layout);
    RecordReader reader(path, text, layout.separator, header->position);
    reader.skip();
    layout.data = reader.next();
  } else if (options.header != false) {
    const Records comment = read_sample(path, preamble.last_comment, layout.separator, {});
    if (!comment.empty() && layout.fits(comment.front().cells) &&
        std::ranges::none_of(comment.front().cells, holds_number)) {
      take_names(comment.front().cells, layout);
    }
  }
  for (Record& record : records) {
    if (record.position.offset >= layout.data.offset) {
      layout.sample.push_back(std::move(record.cells));
    }
  }
  return layout;
}

}  // namespace starmeans::io
