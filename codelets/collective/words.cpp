#include "codelets/collective/words.hpp"

#include <algorithm>

namespace starmeans {

void fill_on_cpu(std::span<std::byte> bytes, unsigned char value) {
  std::ranges::fill(bytes, std::byte{value});
}

void AddWords::cpu(Spread spread, WordRange range, std::span<const std::uint64_t> from,
                   std::span<std::uint64_t> to) {
  spread_ranges(spread, range.count, 1 << 16, [&](std::size_t first, std::size_t end) {
    std::uint64_t* const target = to.data();
    for (std::size_t addend = 0; addend < range.addends; ++addend) {
      const std::uint64_t* const source = &from[addend * range.count];
      for (std::size_t word = first; word < end; ++word) target[word] += source[word];
    }
  });
}

}  // namespace starmeans
