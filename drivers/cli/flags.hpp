#pragma once

#include <boost/program_options/options_description.hpp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/cli/values.hpp"

namespace starmeans::cli {

/// One heading of the help. Each flag is declared once, with what it does to the options.
class Flags {
 public:
  explicit Flags(const std::string& heading);

  /// `names` is "long" or "long,s".
  void add(const std::string& names, const char* placeholder, const char* help,
           const std::function<void(const Value&)>& take, bool required = false);
  void add(const char* names, const char* help, bool& target);

  [[nodiscard]] const boost::program_options::options_description& description() const {
    return description_;
  }

 private:
  boost::program_options::options_description description_;
};

/// Applies the flags among `arguments`, and returns the other words. With --help, it applies none
/// and returns nothing.
std::optional<std::vector<std::string>> apply_flags(const std::vector<std::string>& arguments,
                                                    const std::vector<Flags>& groups);

std::string help_text(std::string_view introduction, const std::vector<Flags>& groups);

}  // namespace starmeans::cli
