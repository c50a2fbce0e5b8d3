#include "runtime/io/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <unordered_map>

#include "runtime/io/text.hpp"

namespace starmeans::io {
namespace {

using Columns = std::vector<std::size_t>;

Columns all_columns(const TableLayout& layout) {
  Columns columns(layout.names.size());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

/// A list short enough for a message.
std::string describe_columns(const TableLayout& layout, const Columns& columns) {
  constexpr std::size_t most = 24;
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (at < most || at + 1 == columns.size()) {
      parts.push_back(describe_column(layout, columns[at]));
    } else if (at == most) {
      parts.emplace_back("...");
    }
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string list_of_columns(const TableLayout& layout) {
  if (!layout.has_header) {
    return fmt::format("the table has no header, and columns 1-{}", layout.names.size());
  }
  return "the columns are " + describe_columns(layout, all_columns(layout));
}

/// The value of --columns that picks these, which are in rising order.
std::string as_flag(const TableLayout& layout, const Columns& columns) {
  const bool by_name = layout.has_header && columns.size() <= 6 &&
                       std::ranges::all_of(columns, [&](std::size_t column) {
                         const std::string& name = layout.names[column];
                         return !name.empty() && !is_digit(name.front()) &&
                                name.find_first_of(" ,;\t\r\n\x1b'\"()$*&|<>") == std::string::npos;
                       });
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < columns.size(); ++at) {
    const std::size_t first = columns[at];
    while (!by_name && at + 1 < columns.size() && columns[at + 1] == columns[at] + 1) ++at;
    parts.push_back(by_name                ? layout.names[first]
                    : columns[at] == first ? std::to_string(first + 1)
                                           : fmt::format("{}-{}", first + 1, columns[at] + 1));
  }
  return fmt::to_string(fmt::join(parts, ","));
}

std::optional<std::size_t> whole_number(std::string_view text) {
  text = trimmed(text);
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string key_of(std::string_view name) { return lower_case(trimmed(name)); }

/// A table's columns by name.
struct Names {
  const Path& path;
  const TableLayout& layout;
  std::unordered_map<std::string, Columns> by_key;

  Names(const Path& path, const TableLayout& layout) : path(path), layout(layout) {
    for (const std::size_t column : all_columns(layout)) {
      by_key[key_of(layout.names[column])].push_back(column);
    }
  }

  /// An exact match goes before one that differs in case or spaces.
  [[nodiscard]] Columns find(std::string_view name) const {
    const auto loose = by_key.find(key_of(name));
    if (loose == by_key.end()) return {};
    Columns exact = loose->second;
    std::erase_if(exact, [&](std::size_t column) { return layout.names[column] != name; });
    return exact.empty() ? loose->second : exact;
  }
};

/// One name, number or range.
Columns resolve_item(const Names& names, std::string_view flag, std::string_view item) {
  const TableLayout& layout = names.layout;
  const std::size_t dash = item.find('-');
  const auto first = whole_number(item.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : whole_number(item.substr(dash + 1));
  Columns columns;
  // Numbers are positions where they can be, so that a header of 0, 1, 2 changes nothing.
  if (first && last && 1 <= *first && *first <= *last && *last <= layout.names.size()) {
    columns.resize(*last - *first + 1);
    std::iota(columns.begin(), columns.end(), *first - 1);
    return columns;
  }
  columns = names.find(item);
  if (columns.empty()) {
    reject(names.path, fmt::format("{}: there is no column {}; {}", flag, shown(item),
                                   list_of_columns(layout)));
  }
  if (columns.size() > 1) {
    reject(names.path, fmt::format("{}: {} is the name of columns {}; give a number", flag,
                                   shown(item), describe_columns(layout, columns)));
  }
  return columns;
}

Columns resolve_list(const Names& names, std::string_view list) {
  const TableLayout& layout = names.layout;
  Cells items;
  if (!RecordReader("--columns", list, ',', {}).read(items)) reject("--columns", "is empty");
  Columns columns;
  std::vector<bool> taken(layout.names.size());
  for (const std::string_view item : items) {
    for (const std::size_t column : resolve_item(names, "--columns", text_of(item))) {
      if (taken[column]) {
        reject(names.path,
               fmt::format("--columns has column {} twice", describe_column(layout, column)));
      }
      taken[column] = true;
      columns.push_back(column);
    }
  }
  return columns;
}

Columns resolve_saved(const Names& names, const std::vector<std::string>& saved) {
  const TableLayout& layout = names.layout;
  if (saved == layout.names) return all_columns(layout);
  Columns columns;
  for (const std::string& name : saved) {
    const Columns matches = names.find(name);
    if (matches.size() != 1) {
      reject(names.path,
             fmt::format("the centroids were fitted to a column {}, and {} here have that "
                         "name; {}; pick {} of them with --columns",
                         shown(name), matches.size(), list_of_columns(layout), saved.size()));
    }
    columns.push_back(matches.front());
  }
  return columns;
}

bool holds_text(const TableLayout& layout, std::size_t column) {
  const auto rows_with = [&](const auto& test) {
    return std::ranges::count_if(layout.sample,
                                 [&](const Cells& row) { return test(row[column]); });
  };
  // A few words among numbers are bad cells, which are reported with their lines.
  return rows_with(holds_word) > rows_with(holds_number);
}

bool is_identifier(const TableLayout& layout, std::size_t column) {
  if (layout.names.size() == 1) return false;
  const std::string_view written = trimmed(layout.names[column]);
  const std::string name = lower_case(written);
  const std::string last_word = name.substr(name.find_last_of(" _.-") + 1);
  const bool camel_case = (written.ends_with("Id") || written.ends_with("ID")) &&
                          written.size() > 2 && written[written.size() - 3] >= 'a';
  if (camel_case || last_word == "id" || name.starts_with("unnamed: ") ||
      is_one_of(name, {"index", "idx", "row", "#", "no.", "nr"})) {
    return true;
  }
  if (column != 0) return false;
  if (name.empty()) return true;
  if (layout.sample.size() < telling_rows) return false;
  std::size_t expected = whole_number(content_of(layout.sample.front()[column])).value_or(0);
  if (expected > 1 && layout.has_header) return false;  // Such as years.
  return std::ranges::all_of(layout.sample, [&](const Cells& row) {
    return whole_number(content_of(row[column])) == expected++;
  });
}

Columns default_columns(const Path& path, const TableLayout& layout,
                        std::optional<std::size_t> weight, bool allow_identifiers) {
  Columns numeric;
  Columns text;
  Columns identifiers;
  for (const std::size_t column : all_columns(layout)) {
    if (column == weight) continue;
    if (holds_text(layout, column)) {
      text.push_back(column);
    } else if (!allow_identifiers && is_identifier(layout, column)) {
      identifiers.push_back(column);
    } else {
      numeric.push_back(column);
    }
  }
  if (text.empty() && identifiers.empty()) return numeric;
  std::string message;
  if (!text.empty()) {
    const auto cell = [&](const Cells& row) { return row[text.front()]; };
    const Cells& row = *std::ranges::find_if(layout.sample, holds_word, cell);
    message += fmt::format("there is text such as {} in column {}; ", shown(content_of(cell(row))),
                           describe_columns(layout, text));
  }
  if (!identifiers.empty()) {
    message += fmt::format("column {} looks like an id or an index; ",
                           describe_columns(layout, identifiers));
  }
  reject(path,
         fmt::format("{}{}; pick those to use with --columns {}", message, list_of_columns(layout),
                     numeric.empty() ? "LIST" : as_flag(layout, numeric)));
}

Notation find_notation(const TableLayout& layout, const Selection& selection,
                       std::optional<char> decimal_mark) {
  if (decimal_mark) {
    return {.point = decimal_mark == '.', .comma = decimal_mark == ',', .grouped = true};
  }
  // Where semicolons separate, 1.234 is as likely to be over a thousand as 1,234 is anywhere.
  const Notation unknown{
      .comma = true, .doubt_comma = true, .doubt_point = layout.separator == ';'};
  Columns columns = selection.columns;
  if (selection.weight) columns.push_back(*selection.weight);
  std::size_t points = 0;
  std::size_t commas = 0;
  for (const Cells& row : layout.sample) {
    for (const std::size_t column : columns) {
      const std::string_view text = content_of(row[column]);
      if (!parse_number(text, unknown)) continue;
      points += static_cast<std::size_t>(std::ranges::count(text, '.'));
      commas += static_cast<std::size_t>(std::ranges::count(text, ','));
    }
  }
  return points + commas == 0 ? unknown
                              : Notation{.point = points >= commas, .comma = points < commas};
}

}  // namespace

Selection select_columns(const Path& path, const TableLayout& layout, const TableOptions& options) {
  const Names names(path, layout);
  Selection selection;
  if (options.weight_column) {
    const Columns found = resolve_item(names, "--weight-column", *options.weight_column);
    if (found.size() > 1) reject("--weight-column", "takes one column, not a range");
    selection.weight = found.front();
  }
  if (options.columns) {
    selection.columns = resolve_list(names, *options.columns);
  } else if (!options.saved_columns.empty()) {
    selection.columns = resolve_saved(names, options.saved_columns);
  } else {
    selection.columns = default_columns(path, layout, selection.weight, options.allow_identifiers);
  }
  if (selection.columns.empty()) reject(path, "has no column to cluster besides the weights");
  selection.notation = find_notation(layout, selection, options.decimal_mark);
  return selection;
}

std::string describe_column(const TableLayout& layout, std::size_t column) {
  if (!layout.has_header) return std::to_string(column + 1);
  return fmt::format("{} {}", column + 1, shown(trimmed(layout.names[column])));
}

bool same_name(std::string_view left, std::string_view right) {
  return key_of(left) == key_of(right);
}

}  // namespace starmeans::io
