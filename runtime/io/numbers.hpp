#pragma once

#include <optional>
#include <string_view>

namespace starmeans::io {

/// How a table writes numbers.
struct Notation {
  bool point = true;     ///< 1.5 is a number.
  bool comma = false;    ///< 1,5 is a number.
  bool grouped = false;  ///< The other mark separates thousands.
  /// The mark is not known, so that 1,234 is refused, and with `doubt_point` 1.234 too.
  bool doubt_comma = false;
  bool doubt_point = false;
};

/// Accepts either mark; for telling numbers from text.
inline constexpr Notation any_notation{.point = true, .comma = true};

/// The correctly rounded value of a decimal number, which must be finite and all of `text`.
std::optional<double> parse_number(std::string_view text, Notation notation);

/// The value of nan, inf or infinity, in any case and with any sign.
std::optional<double> parse_non_finite(std::string_view text);

/// Parses the finite number that begins `text`, and returns its end, or null if there is none.
const char* parse_start(std::string_view text, char mark, double& value);

/// Whether `text` reads as a whole number with `mark` between its thousands, as 12,345 does.
bool is_grouped_integer(std::string_view text, char mark);

/// Whether `text` is one of the usual ways to write a missing or infinite value.
bool is_missing_value(std::string_view text);

}  // namespace starmeans::io
