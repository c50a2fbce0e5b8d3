#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/core/host_array.hpp"

namespace starmeans::cpd {

/// The limits of a mode's size and of one rank's nonzeros.
inline constexpr std::uint64_t max_size = (std::uint64_t{1} << 32) - 1;
inline constexpr std::uint64_t max_nonzeros = (std::uint64_t{1} << 31) - 1;
inline constexpr double max_magnitude = 1e100;

/// Nonzeros in any order. Those at the same coordinates are summed.
struct TensorView {
  std::span<const std::uint64_t> sizes;    ///< One per mode.
  std::span<const std::uint32_t> indices;  ///< From 0; one per mode for each nonzero in turn.
  std::span<const double> values;
};

/// The same in memory of its own.
struct Tensor {
  std::vector<std::uint64_t> sizes{};
  HostArray<std::uint32_t> indices{};
  HostArray<double> values{};

  static Tensor with_room(std::vector<std::uint64_t> sizes, std::size_t count) {
    const std::size_t order = sizes.size();
    return {std::move(sizes), HostArray<std::uint32_t>(count * order), HostArray<double>(count)};
  }

  [[nodiscard]] unsigned order() const { return static_cast<unsigned>(sizes.size()); }
  [[nodiscard]] std::size_t count() const { return values.size(); }
  [[nodiscard]] std::span<const std::uint32_t> at(std::size_t nonzero) const {
    return {indices.data() + nonzero * order(), order()};
  }
  [[nodiscard]] TensorView view() const { return {sizes, indices.span(), values.span()}; }
};

}  // namespace starmeans::cpd
