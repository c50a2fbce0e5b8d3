#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/core/runtime.hpp"

namespace starmeans::cli {

/// Help, the version or a usage error: text to print, with no job to run.
struct Reply {
  std::string text;
  int status = 0;
};

/// A job. It is collective, and throws any Error on all ranks alike.
using Run = std::function<void(Runtime&)>;
using Command = std::variant<Reply, Run>;
using Arguments = std::vector<std::string>;

/// Each subcommand's file defines one, which adds it to the program.
struct Subcommand {
  /// Gets the words after the subcommand's name, and throws on bad usage.
  using Parser = Command (*)(const Arguments&);

  Subcommand(std::string_view name, std::string_view summary, Parser parse) noexcept;
};

/// `arguments` come after the program's name.
Command parse_command(const Arguments& arguments);

}  // namespace starmeans::cli
