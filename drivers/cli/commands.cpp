#include "drivers/cli/commands.hpp"

#include <fmt/format.h>

#include <map>

#include "drivers/cli/options.hpp"
#include "runtime/core/error.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::cli {
namespace {

struct Entry {
  std::string_view summary;
  Subcommand::Parser parse;
};

std::map<std::string_view, Entry>& subcommands() {
  static std::map<std::string_view, Entry> entries;
  return entries;
}

Reply overview() {
  std::string text = R"(starmeans: exact k-means on CPUs, GPUs and MPI ranks

  [mpirun -np P] starmeans COMMAND ...
  starmeans COMMAND --help
  starmeans --version

Commands:
)";
  for (const auto& [name, entry] : subcommands()) {
    text += fmt::format("  {:<12}{}\n", name, entry.summary);
  }
  text += "\nThe exit status is 0 on success, 2 for bad usage or input, and 1 otherwise.\n\n";
  return {text + clustering_help()};
}

}  // namespace

Subcommand::Subcommand(std::string_view name, std::string_view summary, Parser parse) noexcept {
  subcommands().emplace(name, Entry{summary, parse});
}

Command parse_command(const Arguments& arguments) {
  std::string help = "starmeans";
  try {
    const std::string name = arguments.empty() ? "" : arguments.front();
    if (name == "--version") return Reply{"starmeans " STARMEANS_VERSION "\n"};
    if (io::is_one_of(name, {"--help", "-h", "help"})) return overview();
    const auto found = subcommands().find(name);
    if (found == subcommands().end()) {
      std::vector<std::string_view> names;
      for (const auto& entry : subcommands()) names.push_back(entry.first);
      throw InputError(fmt::format("the command is {}, but must be one of {}",
                                   name.empty() ? "missing" : io::shown(name),
                                   fmt::join(names, ", ")));
    }
    help += ' ' + name;
    return found->second.parse({arguments.begin() + 1, arguments.end()});
  } catch (const std::exception& error) {
    return Reply{fmt::format("starmeans: error: {} (see {} --help)\n", error.what(), help), 2};
  }
}

}  // namespace starmeans::cli
