#include "runtime/io/text.hpp"

#include <format>

namespace starmeans::io {

std::string shown(std::string_view text) {
  // Combining marks have no width, so the bytes need a limit too.
  const std::string start = std::format("{:.48}", text.substr(0, 256));
  const std::string quoted = std::format("{:?}", start);
  return std::format("'{}{}'", quoted.substr(1, quoted.size() - 2),
                     start.size() < text.size() ? "..." : "");
}

}  // namespace starmeans::io
