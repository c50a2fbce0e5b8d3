#pragma once

#include <map>
#include <string_view>

#include "runtime/core/runtime.hpp"

namespace starmeans::cli {

/// Defining one adds work to `starmeans calibrate`, which times every operation that it submits.
struct Exercise {
  /// Collective. Runs a few typical sizes, the same at each call, in about a second. It is called
  /// with the GPUs, if there are any, and with `runtime.gpus()` at 0.
  using Work = void (*)(Runtime& runtime);

  Exercise(std::string_view name, Work work) noexcept { all().emplace(name, work); }

  static std::map<std::string_view, Work>& all() {
    static std::map<std::string_view, Work> exercises;
    return exercises;
  }
};

}  // namespace starmeans::cli
