#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace starmeans::io {

using Path = std::filesystem::path;

/// Throws an InputError that reads "place: message".
[[noreturn]] void reject(const Path& place, std::string_view message);

/// A read-only shared mapping. Copies share it, and it outlives the File that made it.
class Mapping {
 public:
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

  /// Takes the pages of `part` out of this process's memory. They come back when they are read.
  void release(std::string_view part) const;

 private:
  friend class File;

  std::shared_ptr<char> pages_;
  std::string_view bytes_;
};

/// An open file. A failure to open or read it is an InputError; a failure to write is an Error.
class File {
 public:
  static File for_reading(const Path& path);
  /// Creates the file if need be, and keeps what it holds.
  static File for_writing(const Path& path);
  /// A file without a name, which the system frees however the process ends.
  static File scratch(const Path& folder);

  ~File();
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] Mapping map() const;

  void read(std::uint64_t offset, void* out, std::size_t bytes) const;
  void write(std::uint64_t offset, const void* data, std::size_t bytes) const;
  void append(std::string_view text) const { write(size(), text.data(), text.size()); }
  /// Waits for the disk, which is also when a network file system reports a failed write.
  void sync() const;
  /// Locks the file until it is closed. False if another has it; true where there are no locks.
  [[nodiscard]] bool try_lock() const;

 private:
  File(int descriptor, Path path);

  int descriptor_;
  Path path_;
};

/// Writes a new file and syncs it.
void write_file(const Path& path, std::string_view text);

/// Gives `path` new contents in one step that survives a crash, by way of the file `partial`.
void replace_file(const Path& path, const Path& partial, std::string_view text);

}  // namespace starmeans::io
