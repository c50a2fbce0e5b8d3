#pragma once

#include <chrono>
#include <cstdint>

#include "codelets/operands.hpp"

namespace starmeans::cpd {

/// Charges the nanoseconds since the last lap to `clock[phase]`; `clock[0]` holds that lap's time.
/// On a GPU it reads the GPU's own clock, since kernels run long after they are launched.
struct Lap {
  static constexpr auto name = "cpd_lap";
  using Operands = std::tuple<unsigned, Modify<std::uint64_t>>;

  static constexpr void record(unsigned phase, std::uint64_t* clock, std::uint64_t now) {
    if (clock[0] != 0) clock[phase] += now - clock[0];
    clock[0] = now;
  }
  static void cpu(unsigned phase, std::span<std::uint64_t> clock) {
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    record(phase, clock.data(), static_cast<std::uint64_t>(now.count()));
  }
  static void cuda(Gpu gpu, unsigned phase, std::span<std::uint64_t> clock);
};

}  // namespace starmeans::cpd
