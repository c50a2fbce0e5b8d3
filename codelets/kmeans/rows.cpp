#include "codelets/kmeans/rows.hpp"

#include <algorithm>

#include "codelets/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codelets/kmeans/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace starmeans::kmeans::HWY_NAMESPACE {

template <class T>
void widen(const std::byte* bytes, std::size_t first, std::size_t count, double* out) {
  const T* const elements = reinterpret_cast<const T*>(bytes) + first;
  for (std::size_t index = 0; index < count; ++index) out[index] = value_of(elements[index]);
}

void copy_rows(RowShape shape, const std::byte* bytes, const double* divisors, std::size_t first,
               std::size_t rows, double* out) {
  const std::size_t columns = shape.columns;
  with_element_type(shape.dtype, []<class T>(std::type_identity<T>) { return &widen<T>; })(
      bytes, first * columns, rows * columns, out);
  if (divisors == nullptr) return;
  for (std::size_t row = 0; row < rows; ++row, out += columns) {
    const double divisor = divisors[first + row];
    for (std::size_t column = 0; column < columns; ++column) {
      out[column] = divided(out[column], divisor);
    }
  }
}

}  // namespace starmeans::kmeans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace starmeans::kmeans {

HWY_EXPORT(copy_rows);

void WideRows::copy(std::size_t first, std::size_t rows, double* out) const {
  HWY_DYNAMIC_DISPATCH(copy_rows)(shape_, bytes_.data(), divisors_.data(), first, rows, out);
}

void WideRows::prefetch(std::size_t row) const {
  const std::size_t row_bytes = columns() * size_of(shape_.dtype);
  const auto start = bytes_.subspan(row * row_bytes, std::min<std::size_t>(row_bytes, 512));
  for (std::size_t offset = 0; offset < start.size(); offset += 64) {
    __builtin_prefetch(&start[offset]);
  }
  // NumPy's and malloc's arrays begin within a cache line, so their rows reach into one more.
  __builtin_prefetch(&start.back());
}

}  // namespace starmeans::kmeans
#endif
