#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "runtime/core/ranks.hpp"
#include "runtime/io/file.hpp"

namespace starmeans::io {

/// The bytes of an input file. It holds no descriptor, so a job may have any number of files.
class Source {
 public:
  Source() = default;
  /// A gzip file or a pipe is unpacked into a scratch file in `scratch_folder`.
  Source(Path path, const Path& scratch_folder);
  /// For a file that each rank opens for itself, which a pipe cannot be.
  static Source on_each_of(int ranks, const Path& path, const Path& scratch_folder);
  /// Collective. Only rank 0 unpacks, into a new file `copy` that all ranks can see. The caller
  /// removes that once no rank reads it: other hosts would lose it with its name.
  Source(const Ranks& ranks, Path path, const Path& copy);

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool is_unpacked() const { return unpacked_.has_value(); }
  /// Enough of the first bytes for any header.
  [[nodiscard]] std::string head() const;
  [[nodiscard]] Mapping map() const;

  /// Copies `count` runs of `bytes` each, which begin `stride` apart, one after another to `out`.
  void read(std::uint64_t offset, std::byte* out, std::size_t bytes, std::size_t count = 1,
            std::uint64_t stride = 0) const;

 private:
  static bool needs_unpacking(const File& file, const Path& path);
  static void unpack(const File& file, const Path& path, const File& scratch);

  Path path_;
  std::uint64_t size_ = 0;
  std::optional<Mapping> unpacked_;
};

/// Collective. Refuses an input whose size differs between the ranks, as a host's stale copy would.
void require_same_size(const Ranks& ranks, const Path& path, std::uint64_t bytes);

}  // namespace starmeans::io
