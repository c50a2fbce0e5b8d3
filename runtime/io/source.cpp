#include "runtime/io/source.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/io/limits.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::io {
namespace {

/// By name as well as by content, because raw numbers may begin with any bytes.
bool is_gzip(const File& file, const Path& path) {
  if (lower_case(path.extension().string()) == ".gz") return true;
  std::array<char, 2> magic{};
  if (format_of(path) != Format::table || file.size() < magic.size()) return false;
  file.read(0, magic.data(), magic.size());
  return magic == std::array{'\x1f', '\x8b'};
}

}  // namespace

bool Source::needs_unpacking(const File& file, const Path& path) {
  if (std::filesystem::is_directory(path)) reject(path, "is a folder; name a file");
  return !std::filesystem::is_regular_file(path) || is_gzip(file, path);
}

void Source::unpack(const File& file, const Path& path, const File& scratch) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> packed(gzdopen(dup(file.descriptor()), "rb"),
                                                          gzclose);
  if (!packed) throw Error(fmt::format("{}: out of memory or descriptors", path.string()));
  const bool is_table = format_of(path) == Format::table;
  std::string buffer(std::size_t{1} << 20, '\0');
  std::size_t unbroken_bytes = 0;
  int count = 0;
  // One endless line is not worth a full disk: the table reader refuses what came so far.
  while (unbroken_bytes <= max_line_bytes &&
         (count = gzread(packed.get(), buffer.data(), static_cast<unsigned>(buffer.size()))) > 0) {
    const std::string_view piece(buffer.data(), static_cast<std::size_t>(count));
    scratch.append(piece);
    const bool unbroken = is_table && std::ranges::none_of(piece, is_line_end);
    unbroken_bytes = unbroken ? unbroken_bytes + piece.size() : 0;
  }
  int status = Z_OK;
  gzerror(packed.get(), &status);
  if (status != Z_OK) {
    reject(path, fmt::format("the gzip data is {} after {} unpacked bytes; fetch the file again",
                             status == Z_BUF_ERROR ? "truncated" : "damaged", scratch.size()));
  }
}

Source::Source(Path path, const Path& scratch_folder) : path_(std::move(path)) {
  const File file = File::for_reading(path_);
  if (needs_unpacking(file, path_)) {
    const File scratch = File::scratch(scratch_folder);
    unpack(file, path_, scratch);
    unpacked_ = scratch.map();
  }
  size_ = unpacked_ ? unpacked_->bytes().size() : file.size();
}

std::string Source::head() const {
  std::string bytes(std::min<std::uint64_t>(size_, max_header_bytes), '\0');
  if (!bytes.empty()) read(0, std::as_writable_bytes(std::span(bytes)).data(), bytes.size());
  return bytes;
}

Mapping Source::map() const { return unpacked_ ? *unpacked_ : File::for_reading(path_).map(); }

void Source::read(std::uint64_t offset, std::byte* out, std::size_t bytes, std::size_t count,
                  std::uint64_t stride) const {
  if (unpacked_) {
    for (std::size_t run = 0; run < count; ++run) {
      const std::string_view part = unpacked_->bytes().substr(offset + run * stride, bytes);
      std::memcpy(out + run * bytes, part.data(), part.size());
      unpacked_->release(part);
    }
    return;
  }
  const File file = File::for_reading(path_);
  for (std::size_t run = 0; run < count; ++run) {
    file.read(offset + run * stride, out + run * bytes, bytes);
  }
}

}  // namespace starmeans::io
