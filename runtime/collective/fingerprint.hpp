#pragma once

#include <cstdint>

namespace starmeans::collective {

/// A hash of a sequence of integers, by which ranks find that they disagree.
class Fingerprint {
 public:
  template <class... Numbers>
  void add(Numbers... numbers) {
    (mix(static_cast<std::uint64_t>(numbers)), ...);
  }

  template <class List>
  void add_list(const List& numbers) {
    add(numbers.size());
    for (const auto number : numbers) add(number);
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  void mix(std::uint64_t number) {
    value_ = (value_ ^ number) * 0x9e3779b97f4a7c15U + 1;
    value_ ^= value_ >> 29;
  }

  std::uint64_t value_ = 1;
};

}  // namespace starmeans::collective
