#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/io/source.hpp"

// What several ranks do together to open one input.
namespace starmeans::io {

Source::Source(const Ranks& ranks, Path path, const Path& copy) : path_(std::move(path)) {
  const bool is_copied = ranks.any([&] {
    if (ranks.rank() != 0) return false;
    const File file = File::for_reading(path_);
    if (!needs_unpacking(file, path_)) return false;
    const File scratch = File::for_writing(copy);
    unpack(file, path_, scratch);
    if (ranks.host_size() < ranks.size()) scratch.sync();
    return true;
  });
  const File file = File::for_reading(is_copied ? copy : path_);
  if (is_copied) unpacked_ = file.map();
  size_ = file.size();
  require_same_size(ranks, path_, size_);
}

Source Source::on_each_of(int ranks, const Path& path, const Path& scratch_folder) {
  std::error_code missing;  // Opening it says so.
  if (ranks > 1 && std::filesystem::is_other(path, missing)) {
    reject(path, "is a pipe, which several ranks cannot share; save it as a file");
  }
  return {path, scratch_folder};
}

void require_same_size(const Ranks& ranks, const Path& path, std::uint64_t bytes) {
  const auto [least, most] = std::ranges::minmax(ranks.gather(bytes));
  if (least == most) return;
  reject(path, fmt::format("the input has {} bytes on one rank and {} on another; all ranks must "
                           "see the same files",
                           least, most));
}

}  // namespace starmeans::io
