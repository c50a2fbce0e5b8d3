#include "runtime/io/array_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/io/limits.hpp"
#include "runtime/io/npy.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view raw_hint =
    "if it holds raw numbers, give their type and the columns, as in --dtype float32 --dim 128";

std::uint32_t word_at(const Path& path, std::string_view head, std::size_t offset) {
  std::uint32_t word = 0;
  if (head.size() < offset + sizeof word) {
    reject(path, fmt::format("is truncated: it has {} bytes, and its header needs {}", head.size(),
                             offset + sizeof word));
  }
  std::memcpy(&word, head.data() + offset, sizeof word);
  return word;
}

Element element_by_extension(const Path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".bvecs" || extension == ".u8bin") return Element::uint8;
  if (extension == ".i8bin") return Element::int8;
  return extension == ".f16bin" ? Element::float16 : Element::float32;
}

void check_columns(const Path& path, std::uint64_t columns, ColumnLimits limits) {
  if (columns < limits.least || columns > limits.most) {
    reject(path, fmt::format("has {} columns; a file may have {} to {}", columns, limits.least,
                             limits.most));
  }
}

/// For formats whose size gives their rows.
ArrayLayout with_counted_rows(const Path& path, ArrayLayout layout, std::uint64_t size,
                              ColumnLimits limits) {
  check_columns(path, layout.columns, {1, limits.most});
  layout.rows = size / layout.row_bytes();
  if (size % layout.row_bytes() != 0) {
    reject(path,
           fmt::format("has {} bytes, but a row of {} {} values takes {}, so {} rows take "
                       "{}; it is truncated{}",
                       size, layout.columns, traits_of(layout.element).name, layout.row_bytes(),
                       layout.rows + 1, (layout.rows + 1) * layout.row_bytes(),
                       layout.width_before_rows ? "" : ", or --dtype or --dim is wrong"));
  }
  return layout;
}

/// For formats whose header gives their rows.
ArrayLayout with_checked_size(const Path& path, const ArrayLayout& layout, std::uint64_t size,
                              ColumnLimits limits) {
  if (layout.rows > 0 || layout.columns > 0) check_columns(path, layout.columns, limits);
  const __uint128_t needed = __uint128_t{layout.rows} * layout.row_bytes() + layout.offset;
  if (needed != size) {
    reject(path, fmt::format("has {} bytes, but its header's {} x {} {} values need {}; {}", size,
                             layout.rows, layout.columns, traits_of(layout.element).name, needed,
                             needed > size ? "it is truncated"
                                           : "something was appended, or the header is stale"));
  }
  return layout;
}

std::optional<ArrayLayout> described_layout(const Path& path, std::string_view head,
                                            std::uint64_t size, ColumnLimits limits) {
  if (head.starts_with(npy_magic))
    return with_checked_size(path, parse_npy(path, head), size, limits);
  const Format format = format_of(path);
  if (format != Format::bin && format != Format::vecs) return std::nullopt;
  ArrayLayout layout{.element = element_by_extension(path)};
  if (format == Format::bin) {
    layout.columns = word_at(path, head, 4);
    layout.rows = word_at(path, head, 0);
    layout.offset = 8;
    return with_checked_size(path, layout, size, limits);
  }
  if (size == 0) return layout;
  layout.columns = word_at(path, head, 0);
  layout.width_before_rows = true;
  return with_counted_rows(path, layout, size, limits);
}

bool looks_binary(std::string_view head) {
  return std::ranges::any_of(head.substr(0, 4096), [](char c) {
    return is_control(c) && !is_space(c) && !is_line_end(c);
  });
}

}  // namespace

std::optional<ArrayLayout> array_layout(const Path& path, std::string_view head, std::uint64_t size,
                                        const std::optional<RawShape>& raw, ColumnLimits limits) {
  if (const auto layout = described_layout(path, head, size, limits)) {
    if (raw && layout->rows > 0 &&
        (raw->element != layout->element || raw->columns != layout->columns)) {
      reject(path, fmt::format("its header says {} columns of {}, but --dim and --dtype say {} of "
                               "{}; leave them out",
                               layout->columns, traits_of(layout->element).name, raw->columns,
                               traits_of(raw->element).name));
    }
    return layout;
  }
  const Format format = format_of(path);
  if (raw) {
    if (format == Format::table && !looks_binary(head)) {
      reject(path, "is text, and --dtype and --dim are for raw binary files; leave them out");
    }
    return with_counted_rows(path, {.element = raw->element, .columns = raw->columns}, size,
                             limits);
  }
  if (head.starts_with("PK\3\4") || head.starts_with("PAR1")) {
    reject(path, "is a zip (.npz, .xlsx, .pt) or Parquet file; save its rows as .npy or .csv");
  }
  if (is_one_of(extension_of(path), {".bz2", ".xz", ".zst"})) {
    reject(path, "is packed, and not with gzip; unpack it first");
  }
  if (is_one_of(extension_of(path), {".json", ".jsonl", ".pkl", ".h5", ".hdf5", ".xls"})) {
    reject(path, "is in a format that is not read; save its rows as .npy or .csv");
  }
  if (format == Format::npy) {
    reject(path, fmt::format("has no .npy header in its {} bytes; {}", size, raw_hint));
  }
  if (format == Format::unknown && looks_binary(head)) {
    reject(path, fmt::format("is neither text nor a known binary format; {}", raw_hint));
  }
  return std::nullopt;
}

}  // namespace starmeans::io
