#include "codelets/kmeans/all_distances.hpp"

#include <algorithm>

#include "codelets/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codelets/kmeans/all_distances.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace starmeans::kmeans::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Each lane adds in the order of `sum_of_squares`.
void panel_distances(const double* rows, std::size_t count, std::size_t columns,
                     const double* panel, double* out) {
  const hn::CappedTag<double, panel_centroids> tag;
  for (std::size_t row = 0; row < count; ++row, rows += columns, out += panel_centroids) {
    for (std::size_t lane = 0; lane < panel_centroids; lane += hn::Lanes(tag)) {
      hn::Vec<decltype(tag)> sums[partial_sums];
      for (auto& sum : sums) sum = hn::Zero(tag);
      for (std::size_t first = 0; first < columns; first += partial_sums) {
#pragma GCC unroll 8
        for (std::size_t part = 0; part < partial_sums; ++part) {
          if (first + part == columns) break;
          const auto difference = hn::Set(tag, rows[first + part]) -
                                  hn::LoadU(tag, panel + (first + part) * panel_centroids + lane);
          sums[part] += difference * difference;
        }
      }
      const auto total =
          ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
      hn::StoreU(hn::Sqrt(total), tag, out + lane);
    }
  }
}

}  // namespace starmeans::kmeans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace starmeans::kmeans {

HWY_EXPORT(panel_distances);

std::vector<double> centroid_panels(std::span<const double> centroids, std::size_t columns) {
  const std::size_t clusters = centroids.size() / columns;
  std::vector<double> panels(round_up(clusters, panel_centroids) * columns);
  for (std::size_t cluster = 0; cluster < clusters; ++cluster) {
    const std::size_t lane = cluster % panel_centroids;
    for (std::size_t column = 0; column < columns; ++column) {
      panels[(cluster - lane) * columns + column * panel_centroids + lane] =
          centroids[cluster * columns + column];
    }
  }
  return panels;
}

template <class T>
void AllDistances<T>::cpu(RowShape shape, std::span<const std::byte> rows,
                          std::span<const double> divisors, std::span<const double> panels,
                          std::span<T> distances) {
  const WideRows wide(shape, rows, divisors);
  const std::size_t columns = shape.columns;
  const std::size_t clusters = distances.size() / shape.count;
  // These rows stay in the second cache while each panel passes through the first.
  const std::size_t step = std::clamp<std::size_t>((1 << 15) / columns, 1, 32);
  std::vector<double> values(step * columns);
  std::vector<double> found(step * panel_centroids);
  for (std::size_t first = 0; first < shape.count; first += step) {
    const std::size_t count = std::min(step, shape.count - first);
    wide.copy(first, count, values.data());
    for (std::size_t cluster = 0; cluster < clusters; cluster += panel_centroids) {
      HWY_DYNAMIC_DISPATCH(panel_distances)
      (values.data(), count, columns, &panels[cluster * columns], found.data());
      for (std::size_t row = 0; row < count; ++row) {
        std::copy_n(&found[row * panel_centroids], std::min(panel_centroids, clusters - cluster),
                    &distances[(first + row) * clusters + cluster]);
      }
    }
  }
}

template struct AllDistances<float>;
template struct AllDistances<double>;

}  // namespace starmeans::kmeans
#endif
