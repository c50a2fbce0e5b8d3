#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <span>

namespace starmeans::kmeans {

/// Asks the kernel to take the pages back. Unlike MADV_DONTNEED, this cannot lose their contents.
inline void page_out(std::span<const std::byte> bytes) {
  void* start = const_cast<std::byte*>(bytes.data());
  std::size_t size = bytes.size();
  if (std::align(4096, 1, start, size) != nullptr) madvise(start, size, MADV_PAGEOUT);
}

}  // namespace starmeans::kmeans
