#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/io/element.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/limits.hpp"

namespace starmeans::io {

/// Where the numbers of a binary file lie.
struct ArrayLayout {
  Element element = Element::float32;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;  ///< 0 if an empty file does not say.
  std::uint64_t offset = 0;   ///< Of the first row.
  bool big_endian = false;
  bool column_major = false;
  bool width_before_rows = false;  ///< Each row begins with its width, as an int32.

  [[nodiscard]] std::size_t row_prefix() const { return width_before_rows ? 4 : 0; }
  [[nodiscard]] std::size_t row_bytes() const {
    return row_prefix() + columns * traits_of(element).bytes;
  }
  /// Whether the file's bytes are a row-major matrix of `dtype` as they are.
  [[nodiscard]] bool is_native(Dtype dtype) const {
    return element == element_of(dtype) && !big_endian && !column_major && !width_before_rows;
  }
};

/// What --dtype and --dim say of files that have no header.
struct RawShape {
  Element element = Element::float32;
  std::uint64_t columns = 0;
};

struct ColumnLimits {
  std::uint64_t least = 1;
  std::uint64_t most = max_columns;
};

/// The layout of the file that has `size` bytes and begins with `head`, checked against that size
/// and the limits; nothing if the file is text.
std::optional<ArrayLayout> array_layout(const Path& path, std::string_view head, std::uint64_t size,
                                        const std::optional<RawShape>& raw,
                                        ColumnLimits limits = {});

}  // namespace starmeans::io
