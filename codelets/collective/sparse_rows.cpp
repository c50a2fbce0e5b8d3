#include "codelets/collective/sparse_rows.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

namespace starmeans {
namespace {

/// Less than this is copied before another core would start.
constexpr std::size_t piece_bytes = std::size_t{256} << 10;

template <class Work>
void for_each_row(Spread spread, const Parcel& parcel, Work work) {
  spread_ranges(spread, parcel.rows, piece_bytes / sizeof(Line) / parcel.format.lines(),
                [&](std::size_t first, std::size_t end) {
                  for (std::size_t row = first; row < end; ++row) work(row);
                });
}

template <class T>
void take(bool adds, const T* from, std::size_t count, T* to) {
  if (adds) {
    std::transform(from, from + count, to, to, std::plus{});
  } else {
    std::copy_n(from, count, to);
  }
}

}  // namespace

void PackRows::cpu(Spread spread, Parcel parcel, std::span<const std::uint32_t> list,
                   std::span<const Line> matrix, std::span<const double> sums,
                   std::span<double> message) {
  message.back() = 0;
  std::copy_n(sums.data() + parcel.first_sum, parcel.sums, message.begin());
  auto* const packed = reinterpret_cast<std::byte*>(message.data() + parcel.sums);
  const std::size_t lines = parcel.format.lines();
  const std::size_t bytes = std::size_t{parcel.format.columns} * parcel.format.element_bytes();
  for_each_row(spread, parcel, [&](std::size_t row) {
    std::memcpy(packed + row * bytes, &matrix[list[parcel.first + row] * lines], bytes);
  });
}

void UnpackRows::cpu(Spread spread, Parcel parcel, std::span<const std::uint32_t> list,
                     std::span<const double> message, std::span<Line> matrix,
                     std::span<double> sums) {
  take(parcel.adds_sums, message.data(), parcel.sums, sums.data() + parcel.first_sum);
  const std::size_t lines = parcel.format.lines();
  const std::size_t columns = parcel.format.columns;
  parcel.format.with_type([&]<class T>(T) {
    const auto* const packed = reinterpret_cast<const T*>(message.data() + parcel.sums);
    for_each_row(spread, parcel, [&](std::size_t row) {
      take(parcel.adds_rows, packed + row * columns, columns,
           reinterpret_cast<T*>(&matrix[list[parcel.first + row] * lines]));
    });
  });
}

}  // namespace starmeans
