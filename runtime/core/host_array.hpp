#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

namespace starmeans {

/// Zeroed pages of their own, huge where the system allows it: they fill and pin faster, and cost
/// no memory until they are written. Throws Error if the system refuses.
std::shared_ptr<void> allocate_pages(std::size_t bytes);

/// Bytes that this host can give without swapping, within the process's cgroup limit. /proc and
/// /sys are looked for under `root`.
std::size_t available_host_memory(const std::string& root = "");

/// A move-only array in host memory that starts as zeros.
template <class T>
class HostArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  HostArray() = default;
  explicit HostArray(std::size_t size) : pages_(allocate_pages(size * sizeof(T))), size_(size) {}
  HostArray(HostArray&&) noexcept = default;
  HostArray& operator=(HostArray&&) noexcept = default;
  HostArray(const HostArray&) = delete;
  HostArray& operator=(const HostArray&) = delete;
  ~HostArray() = default;

  [[nodiscard]] std::size_t size() const { return pages_ ? size_ : 0; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] T* data() { return static_cast<T*>(pages_.get()); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(pages_.get()); }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] T* end() { return data() + size(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size(); }
  [[nodiscard]] std::span<T> span() { return {data(), size()}; }
  [[nodiscard]] std::span<const T> span() const { return {data(), size()}; }
  T& operator[](std::size_t index) { return data()[index]; }
  const T& operator[](std::size_t index) const { return data()[index]; }

 private:
  std::shared_ptr<void> pages_;
  std::size_t size_ = 0;
};

}  // namespace starmeans
