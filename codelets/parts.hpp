#pragma once

#include <algorithm>
#include <cstddef>

namespace starmeans {

/// Where part `index` begins if `count` things fall into `parts` even parts, the longer ones first.
constexpr std::size_t start_of_part(std::size_t count, std::size_t parts, std::size_t index) {
  return index * (count / parts) + std::min(index, count % parts);
}

}  // namespace starmeans
