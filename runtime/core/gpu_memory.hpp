#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "runtime/core/host_array.hpp"
#include "runtime/core/runtime.hpp"

namespace starmeans {

/// Makes one of this rank's GPUs current, and gives the calling thread its own back.
class OnDevice {
 public:
  explicit OnDevice(int gpu);
  ~OnDevice();
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  int previous_ = 0;
};

/// Bytes that this rank can count on, on one GPU: its share of what is free, within StarPU's limit.
/// StarPU retries for ever when a GPU is full, so every working set is checked against this first.
std::size_t gpu_budget(const Runtime& runtime, int gpu);

/// Whether GPUs reach this host address directly. Only for a rank that has a GPU.
bool is_pinned(const std::byte* address);

/// Pins host memory in place while it exists, unless its owner has. Pinned memory crosses the link
/// ten times faster, and kernels can read it.
class Pin {
 public:
  Pin() = default;
  explicit Pin(std::span<const std::byte> memory);

  /// False if there is no GPU, or the system refused.
  [[nodiscard]] bool holds() const { return holds_; }

 private:
  std::shared_ptr<void> registration_;
  bool holds_ = false;
};

/// Pins fresh pages that a GPU will write, after all cores have helped to fault them in. Small
/// arrays are not worth it, and stay unpinned.
Pin pin_for_writing(Runtime& runtime, std::span<std::byte> memory);

/// A host array that GPUs copy to and from.
template <class T>
struct PinnedArray {
  HostArray<T> array;
  Pin pinning;

  void pin(Runtime& runtime) {
    if (!pinning.holds()) pinning = pin_for_writing(runtime, std::as_writable_bytes(array.span()));
  }

  /// Unpins the array and gives it away, leaving zeros in its place.
  HostArray<T> take() {
    pinning = {};
    return std::exchange(array, HostArray<T>(array.size()));
  }
};

}  // namespace starmeans
