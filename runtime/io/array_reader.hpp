#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/io/array_layout.hpp"
#include "runtime/io/source.hpp"

namespace starmeans::io {

/// Reads `count` rows from `first_row` into `out`, row-major. `dtype` is the element's own type in
/// memory, or a float32 or float64 that holds that type.
void read_array_rows(const Source& source, const ArrayLayout& layout, std::uint64_t first_row,
                     std::size_t count, Dtype dtype, std::byte* out);

/// As read_array_rows, but only `columns` columns from `first_column`, and no byte of the others.
/// The layout has no width before its rows.
void read_array_block(const Source& source, const ArrayLayout& layout, std::uint64_t first_row,
                      std::size_t count, std::uint64_t first_column, std::size_t columns,
                      Dtype dtype, std::byte* out);

}  // namespace starmeans::io
