#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "drivers/cli/commands.hpp"
#include "runtime/cpd/cpd.hpp"
#include "runtime/io/file.hpp"

namespace starmeans::cli {

/// In the order of their enums.
inline constexpr std::array<std::string_view, 3> exchange_names{"point-to-point", "all-to-all",
                                                                "embedded"};
inline constexpr std::array<std::string_view, 3> storage_names{"coo", "csr", "csf"};
inline constexpr std::array<std::string_view, 2> owner_rule_names{"spread", "balanced"};

struct CpdOptions {
  io::Path tensor;
  io::Path output;
  /// These are empty unless given.
  io::Path start;
  io::Path owners;
  io::Path nonzero_partition;
  io::Path positions;
  cpd::Parameters parameters;
  bool quiet = false;
};

/// Returns the help if that was asked for.
std::optional<Reply> parse_options(const Arguments& arguments, CpdOptions& options);

}  // namespace starmeans::cli
