#include "runtime/io/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "runtime/core/error.hpp"

namespace starmeans::io {
namespace {

template <class Exception>
[[noreturn]] void fail(const Path& path, const char* action) {
  const std::string reason = std::generic_category().message(errno);
  throw Exception(fmt::format("{}: cannot {}: {}", path.string(), action, reason));
}

}  // namespace

void reject(const Path& place, std::string_view message) {
  throw InputError(fmt::format("{}: {}", place.string(), message));
}

void Mapping::release(std::string_view part) const {
  if (part.empty()) return;
  const std::ptrdiff_t into_page = (part.data() - pages_.get()) % sysconf(_SC_PAGESIZE);
  madvise(pages_.get() + (part.data() - pages_.get() - into_page),
          part.size() + static_cast<std::size_t>(into_page), MADV_DONTNEED);
}

File::File(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::for_reading(const Path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail<InputError>(path, "open");
  return {descriptor, path};
}

File File::for_writing(const Path& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) fail<Error>(path, "create");
  return {descriptor, path};
}

File File::scratch(const Path& folder) {
  std::string name = folder / "scratch-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) fail<Error>(folder, "create a scratch file");
  unlink(name.c_str());
  return {descriptor, name};
}

std::uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail<Error>(path_, "find its size");
  return static_cast<std::uint64_t>(status.st_size);
}

bool File::try_lock() const {
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

Mapping File::map() const {
  Mapping mapping;
  const std::size_t bytes = size();
  if (bytes == 0) return mapping;
  void* pages = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (pages == MAP_FAILED) fail<Error>(path_, "map");
  mapping.pages_.reset(static_cast<char*>(pages), [bytes](char* start) { munmap(start, bytes); });
  mapping.bytes_ = {mapping.pages_.get(), bytes};
  return mapping;
}

void File::read(std::uint64_t offset, void* out, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(out) + done, bytes - done,
                                static_cast<off_t>(offset + done));
    if (count > 0) {
      done += static_cast<std::size_t>(count);
    } else if (count == 0) {
      reject(path_, fmt::format("shrank to {} bytes while it was being read", size()));
    } else if (errno != EINTR) {
      fail<InputError>(path_, "read");
    }
  }
}

void File::write(std::uint64_t offset, const void* data, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done,
                                 static_cast<off_t>(offset + done));
    if (count >= 0) {
      done += static_cast<std::size_t>(count);
    } else if (errno != EINTR) {
      fail<Error>(path_, "write");
    }
  }
}

void File::sync() const {
  if (fdatasync(descriptor_) != 0) fail<Error>(path_, "write");
}

void write_file(const Path& path, std::string_view text) {
  const File file = File::for_writing(path);
  file.append(text);
  file.sync();
}

void replace_file(const Path& path, const Path& partial, std::string_view text) {
  unlink(partial.c_str());
  try {
    write_file(partial, text);
    if (std::rename(partial.c_str(), path.c_str()) != 0) fail<Error>(path, "replace");
  } catch (const Error&) {
    unlink(partial.c_str());
    throw;
  }
  // Not every file system can sync a folder.
  fsync(File::for_reading(std::filesystem::absolute(path).parent_path()).descriptor());
}

}  // namespace starmeans::io
