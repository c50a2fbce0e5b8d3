#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "codelets/cpd/limits.hpp"
#include "runtime/io/tensor_input.hpp"

// SPLATT's binary file is an int32 of 0, the bytes of an index and of a value as two uint64, and
// then in the width of an index: the order, the sizes, the count of nonzeros, and the indices from
// 0, mode by mode. The values come last.
namespace starmeans::io {
namespace {

constexpr std::uint64_t preamble_bytes = 20;

/// Numbers of 4 or 8 bytes, as the wider type.
template <class Narrow, class Wide>
std::vector<Wide> read_numbers(const Source& source, std::uint64_t offset, std::size_t count,
                               std::size_t width) {
  if (offset + count * width > source.size()) reject(source.path(), "is cut short in its header");
  std::vector<Wide> wide(count);
  std::vector<Narrow> narrow(width == sizeof(Narrow) ? count : 0);
  void* const out = narrow.empty() ? static_cast<void*>(wide.data()) : narrow.data();
  source.read(offset, static_cast<std::byte*>(out), count * width);
  std::ranges::copy(narrow, wide.begin());
  return wide;
}

constexpr auto read_whole = read_numbers<std::uint32_t, std::uint64_t>;

}  // namespace

bool is_binary_tensor(const Source& source) {
  if (source.size() < preamble_bytes || read_whole(source, 0, 1, 4)[0] != 0) return false;
  return std::ranges::all_of(read_whole(source, 4, 2, 8),
                             [](std::uint64_t width) { return width == 4 || width == 8; });
}

TensorShare read_binary_tensor(Runtime& runtime, const Source& source, std::uint64_t most_rows) {
  const Path& path = source.path();
  const std::vector<std::uint64_t> widths = read_whole(source, 4, 2, 8);
  const std::uint64_t width = widths[0];
  const std::uint64_t order = read_whole(source, preamble_bytes, 1, width)[0];
  if (order < cpd::min_order || order > cpd::max_order) {
    reject(path,
           fmt::format("has {} modes, not from {} to {}", order, cpd::min_order, cpd::max_order));
  }
  std::vector<std::uint64_t> sizes = read_whole(source, preamble_bytes + width, order + 1, width);
  const std::uint64_t total = sizes.back();
  sizes.pop_back();
  if (std::ranges::max(sizes) > most_rows) {
    reject(path, fmt::format("has a mode of {} rows, but no factor of more than {} fits in memory",
                             std::ranges::max(sizes), most_rows));
  }
  const std::uint64_t body = preamble_bytes + (order + 2) * width;
  const std::uint64_t nonzero_bytes = order * width + widths[1];
  if (total > source.size() || body + total * nonzero_bytes != source.size()) {
    reject(path, fmt::format("announces {} nonzeros of {} bytes, but has {} bytes for them", total,
                             nonzero_bytes, source.size() - body));
  }

  const RowRange own = share_of(total, runtime.ranks());
  TensorShare share{cpd::Tensor::with_room(sizes, own.count), own, total, true};
  const std::vector<RowRange> tasks = cut_into_tasks(own, 4 * nonzero_bytes);
  runtime.parallel_for(tasks.size(), [&](std::size_t task) {
    const auto [first, count] = tasks[task];
    for (std::uint64_t mode = 0; mode < order; ++mode) {
      const auto indices = read_whole(source, body + (mode * total + first) * width, count, width);
      std::uint32_t* const out = &share.tensor.indices[(first - own.first) * order + mode];
      for (std::size_t at = 0; at < count; ++at) {
        if (indices[at] >= sizes[mode]) {
          reject(path, fmt::format("nonzero {} has index {} in mode {}, which has {} rows",
                                   first + at, indices[at], mode + 1, sizes[mode]));
        }
        out[at * order] = static_cast<std::uint32_t>(indices[at]);
      }
    }
    std::ranges::copy(
        read_numbers<float, double>(source, body + order * total * width + first * widths[1], count,
                                    widths[1]),
        &share.tensor.values[first - own.first]);
  });
  return share;
}

}  // namespace starmeans::io
