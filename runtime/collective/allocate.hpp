#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

#include "runtime/core/place.hpp"

namespace starmeans::collective {

/// The untyped part of `allocate`.
std::shared_ptr<void> allocate_shared(std::size_t count, std::size_t element_size, Place place);

/// Zeroed memory, on the host or a GPU, that the other ranks of the host can map.
template <class T>
class SharedArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  SharedArray() = default;
  SharedArray(std::size_t size, Place place)
      : memory_(allocate_shared(size, sizeof(T), place)), size_(size) {}
  SharedArray(SharedArray&&) noexcept = default;
  SharedArray& operator=(SharedArray&&) noexcept = default;

  [[nodiscard]] std::span<T> span() const {
    return {static_cast<T*>(memory_.get()), memory_ ? size_ : 0};
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

/// Not collective. A collective that is planned on such arrays, or on parts of them, copies nothing
/// twice within a host. Throws Error if the memory is refused.
template <class T>
SharedArray<T> allocate(std::size_t count, Place place = Place::cores()) {
  return {count, place};
}

}  // namespace starmeans::collective
