#include "runtime/io/array_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <vector>

namespace starmeans::io {
namespace {

/// Some rows as the file holds them.
struct StoredRows {
  const Path& path;
  const ArrayLayout& layout;
  std::uint64_t first_row;
  std::size_t count;
  std::uint64_t first_column;
  std::size_t columns;
  const std::byte* values;
  std::size_t row_stride;
  std::size_t column_stride;
};

template <class Function>
void with_stored_type(Element element, const Function& function) {
  switch (element) {
    case Element::int16:
      return function(std::type_identity<std::int16_t>{});
    case Element::uint16:
      return function(std::type_identity<std::uint16_t>{});
    case Element::int32:
      return function(std::type_identity<std::int32_t>{});
    case Element::uint32:
      return function(std::type_identity<std::uint32_t>{});
    case Element::int64:
      return function(std::type_identity<std::int64_t>{});
    case Element::uint64:
      return function(std::type_identity<std::uint64_t>{});
    case Element::longdouble:
      static_assert(sizeof(long double) == traits_of(Element::longdouble).bytes);
      return function(std::type_identity<long double>{});
    default:
      return with_element_type(traits_of(element).in_memory, function);
  }
}

template <class To, class From>
To converted(From from, const StoredRows& rows, std::size_t row, std::size_t column) {
  if constexpr (std::is_same_v<From, To>) {
    return from;
  } else if constexpr (std::is_class_v<From>) {
    return value_of(from);
  } else {
    const auto to = static_cast<To>(from);
    if constexpr (sizeof(From) >= 8) {
      // long double holds every 64-bit integer. NaN is left to the range check of the library.
      const auto exact = static_cast<long double>(from);
      if (static_cast<long double>(to) != exact && !std::isnan(exact)) {
        reject(rows.path, fmt::format("row {}, column {}: float64 cannot hold {} exactly; if "
                                      "rounding is fine, convert the file with astype('float64')",
                                      rows.first_row + row, rows.first_column + column, from));
      }
    }
    return to;
  }
}

template <class From, class To>
void convert(const StoredRows& rows, To* out) {
  const std::size_t columns = rows.columns;
  // Narrow strips keep the lines of a column-major file in the cache from row to row.
  const std::size_t strip = rows.layout.column_major ? 16 : columns;
  for (std::size_t left = 0; left < columns; left += strip) {
    const std::size_t right = std::min(columns, left + strip);
    for (std::size_t row = 0; row < rows.count; ++row) {
      for (std::size_t column = left; column < right; ++column) {
        From from;
        std::memcpy(&from, rows.values + row * rows.row_stride + column * rows.column_stride,
                    sizeof from);
        out[row * columns + column] = converted<To>(from, rows, row, column);
      }
    }
  }
}

void check_widths(const StoredRows& rows) {
  for (std::size_t row = 0; row < rows.count; ++row) {
    std::uint32_t width = 0;
    std::memcpy(&width, rows.values + row * rows.row_stride - sizeof width, sizeof width);
    if (width != rows.layout.columns) {
      reject(rows.path, fmt::format("row {} claims {} columns, but row 0 has {}; the file is "
                                    "damaged or has the wrong extension",
                                    rows.first_row + row, width, rows.layout.columns));
    }
  }
}

}  // namespace

void read_array_rows(const Source& source, const ArrayLayout& layout, std::uint64_t first_row,
                     std::size_t count, Dtype dtype, std::byte* out) {
  read_array_block(source, layout, first_row, count, 0, layout.columns, dtype, out);
}

void read_array_block(const Source& source, const ArrayLayout& layout, std::uint64_t first_row,
                      std::size_t count, std::uint64_t first_column, std::size_t columns,
                      Dtype dtype, std::byte* out) {
  const std::size_t size = traits_of(layout.element).bytes;
  const std::size_t row_bytes = layout.row_prefix() + columns * size;
  const std::size_t bytes = count * row_bytes;
  const auto read_rows = [&](std::byte* to) {
    const std::uint64_t offset =
        layout.offset + first_row * layout.row_bytes() + first_column * size;
    if (columns == layout.columns) return source.read(offset, to, bytes);
    source.read(offset, to, row_bytes, count, layout.row_bytes());
  };
  if (layout.is_native(dtype)) return read_rows(out);

  std::vector<std::byte> stored(bytes);
  if (layout.column_major) {
    source.read(layout.offset + (first_column * layout.rows + first_row) * size, stored.data(),
                count * size, columns, layout.rows * size);
  } else {
    read_rows(stored.data());
  }
  const StoredRows rows{.path = source.path(),
                        .layout = layout,
                        .first_row = first_row,
                        .count = count,
                        .first_column = first_column,
                        .columns = columns,
                        .values = stored.data() + layout.row_prefix(),
                        .row_stride = layout.column_major ? size : row_bytes,
                        .column_stride = layout.column_major ? count * size : size};
  if (layout.width_before_rows) check_widths(rows);

  void* const target = out;
  with_stored_type(layout.element, [&]<class From>(std::type_identity<From>) {
    for (std::size_t at = 0; layout.big_endian && at < bytes; at += sizeof(From)) {
      std::reverse(stored.data() + at, stored.data() + at + sizeof(From));
    }
    if (dtype == Dtype::float64) {
      convert<From>(rows, static_cast<double*>(target));
    } else if (dtype == Dtype::float32) {
      convert<From>(rows, static_cast<float*>(target));
    } else {
      convert<From>(rows, static_cast<From*>(target));
    }
  });
}

}  // namespace starmeans::io
