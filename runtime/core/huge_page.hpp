#pragma once

#include <cstddef>

namespace starmeans {

/// Bytes in one of the kernel's transparent huge pages.
inline constexpr std::size_t huge_page = std::size_t{2} << 20;

}  // namespace starmeans
