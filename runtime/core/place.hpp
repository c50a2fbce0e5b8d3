#pragma once

namespace starmeans {

/// The workers that may run a task: one GPU, or any of the cores, as STARPU_SCHED chooses.
struct Place {
  int gpu = -1;

  static constexpr Place cores() { return {}; }
  [[nodiscard]] constexpr bool is_gpu() const { return gpu >= 0; }
  bool operator==(const Place&) const = default;
};

}  // namespace starmeans
