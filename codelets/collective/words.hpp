#pragma once

#include <cstdint>

#include "codelets/cost.hpp"
#include "codelets/operands.hpp"

namespace starmeans {

void fill_on_gpu(Gpu gpu, std::span<std::byte> bytes, unsigned char value);
void fill_on_cpu(std::span<std::byte> bytes, unsigned char value);

/// Sets every byte of an array.
template <class T>
struct Fill {
  static constexpr auto name = "fill";
  using Operands = std::tuple<Write<T>, unsigned char>;

  static void cpu(std::span<T> array, unsigned char value) {
    fill_on_cpu(std::as_writable_bytes(array), value);
  }
  static void cuda(Gpu gpu, std::span<T> array, unsigned char value) {
    fill_on_gpu(gpu, std::as_writable_bytes(array), value);
  }
};

/// `count` words, which the source may hold as several consecutive addends.
struct WordRange {
  std::size_t count = 0;
  std::size_t addends = 1;
};

/// Adds one array to another, modulo 2^64.
struct AddWords {
  static constexpr auto name = "add_words";
  using Operands = std::tuple<WordRange, Read<std::uint64_t>, Modify<std::uint64_t>>;

  static Cost cost(WordRange range, auto...) {
    return {.bytes = sizeof(std::uint64_t) * range.count * (range.addends + 1)};
  }
  static void cpu(Spread spread, WordRange range, std::span<const std::uint64_t> from,
                  std::span<std::uint64_t> to);
  static void cuda(Gpu gpu, WordRange range, std::span<const std::uint64_t> from,
                   std::span<std::uint64_t> to);
};

}  // namespace starmeans
