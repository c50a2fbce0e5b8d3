#pragma once

#include <cstddef>
#include <span>

#include "runtime/core/gpu_memory.hpp"

struct starpu_data_copy_methods;

namespace starmeans {

/// While one exists, StarPU's large uploads from pageable memory pass through its pinned buffer,
/// which all cores fill. For data that crosses the link once, that takes half as long as to pin,
/// copy and unpin it.
class Staging {
 public:
  /// Whether this memory is pageable, and the rank has the cores to keep up with its one link.
  static bool pays_for(const Runtime& runtime, std::span<const std::byte> memory);

  /// For uploads of about `bytes` in all.
  Staging(Runtime& runtime, std::size_t bytes);
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  /// False if the system refused to pin the buffer.
  [[nodiscard]] bool holds() const { return slots_.pinning.holds(); }

  /// How StarPU is to copy the vectors behind every Data.
  static const starpu_data_copy_methods* copy_methods();

 private:
  static int copy(void* source, unsigned from, void* target, unsigned to, void* channel);
  void upload(std::span<const std::byte> source, std::byte* target) noexcept;

  PinnedArray<std::byte> slots_;
};

}  // namespace starmeans
