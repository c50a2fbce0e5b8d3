#include <cuda_fp16.h>

#include "codelets/kmeans/minima.cuh"
#include "codelets/kmeans/round.hpp"

namespace starmeans::kmeans {
namespace {

/// Twice this still fits float16.
constexpr double longest_norm = 0x1p14;

struct Rounded {
  ShadowTerms terms;
  double true_squared_norm;
  bool has_shadow;
};

/// Called by the whole warp; `Lanes` lanes share a vector. Writes `factor` times its shadow, or
/// zeros if it is too long for one or lies past the last vector.
template <unsigned Lanes, class T>
__device__ Rounded round_vector(Rows<T> vectors, std::size_t index, double scale,
                                const double* __restrict__ centre, float factor, GpuTile tile,
                                std::byte* tiles) {
  const bool exists = index < vectors.count;
  const Row<T> vector = vectors[exists ? index : 0];
  uint4* const out =
      reinterpret_cast<uint4*>(tiles + index / tile.vectors * tile.bytes() + tile.header_bytes) +
      index % tile.vectors;
  double norm = 0;
  double error = 0;
  double true_norm = 0;
  for (unsigned group = threadIdx.x % Lanes; group < tile.columns / 8; group += Lanes) {
    T elements[8];
#pragma unroll
    for (unsigned part = 0; part < 8; ++part) {
      elements[part] = vector.elements[min(8 * group + part, vectors.columns - 1)];
    }
    alignas(16) __half halves[8];
#pragma unroll
    for (unsigned part = 0; part < 8; ++part) {
      const unsigned column = 8 * group + part;
      const double value =
          column < vectors.columns ? (vector.widen(elements[part]) - centre[column]) * scale : 0;
      const float shadow = __half2float(__float2half_rn(static_cast<float>(value)));
      halves[part] = __float2half_rn(factor * shadow);
      const double wide = shadow;
      norm = fma(wide, wide, norm);
      error = fma(wide - value, wide - value, error);
      true_norm = fma(value, value, true_norm);
    }
    out[std::size_t{group} * tile.vectors] = *reinterpret_cast<const uint4*>(halves);
  }
  for (unsigned span = Lanes / 2; span > 0; span /= 2) {
    norm += __shfl_xor_sync(all_lanes, norm, span);
    error += __shfl_xor_sync(all_lanes, error, span);
    true_norm += __shfl_xor_sync(all_lanes, true_norm, span);
  }
  if (exists && true_norm <= longest_norm * longest_norm) {
    return {shadow_terms(norm, error), true_norm, true};
  }
  for (unsigned group = threadIdx.x % Lanes; group < tile.columns / 8; group += Lanes) {
    out[std::size_t{group} * tile.vectors] = {};
  }
  return {{0, INFINITY}, exists ? true_norm : INFINITY, false};
}

constexpr unsigned lanes_per_row = block_size / shadow_tile_rows;

/// One block per tile.
template <class T>
__global__ void __launch_bounds__(block_size)
    round_rows(Rows<T> rows, double scale, const double* centre, GpuTile tile, std::byte* shadow) {
  const Rounded rounded = round_vector<lanes_per_row>(rows, thread_index() / lanes_per_row, scale,
                                                      centre, 1, tile, shadow);
  auto* const terms = reinterpret_cast<ShadowTerms*>(shadow + blockIdx.x * tile.bytes());
  if (threadIdx.x % lanes_per_row == 0) terms[threadIdx.x / lanes_per_row] = rounded.terms;
}

/// Floats that are not negative order as their bits do.
__device__ void raise_to(float& maximum, float value) {
  if (value > *static_cast<volatile float*>(&maximum)) {
    atomicMax(reinterpret_cast<int*>(&maximum), __float_as_int(value));
  }
}

constexpr unsigned lanes_per_centroid = 16;

__global__ void __launch_bounds__(block_size)
    round_centroids(Rows<double> centroids, double scale, const double* centre, GpuTile tile,
                    std::byte* table) {
  const std::size_t index = thread_index() / lanes_per_centroid;
  std::byte* const tiles = table + table_header_bytes;
  const Rounded rounded =
      round_vector<lanes_per_centroid>(centroids, index, scale, centre, -2, tile, tiles);
  if (threadIdx.x % lanes_per_centroid != 0) return;

  auto* const norms = reinterpret_cast<float*>(tiles + index / tile.vectors * tile.bytes());
  norms[norm_position(static_cast<int>(index % tile.vectors))] =
      rounded.has_shadow ? rounded.terms.squared_norm : INFINITY;
  const CentroidTerms own = rounded.has_shadow ? CentroidTerms::of(rounded.terms)
                                               : CentroidTerms::of_far(rounded.true_squared_norm);
  auto& [all, sums] = *reinterpret_cast<GpuTableHeader*>(table);
  if (are_long(centroids.columns) && rounded.has_shadow) {
    atomicAdd(&sums.logarithms, NormSums::logarithm_of(rounded.terms));
    atomicAdd(&sums.count, 1);
  }
  raise_to(all.squared_norm, own.squared_norm);
  raise_to(all.error, own.error);
  raise_to(all.relative_error, own.relative_error);
  raise_to(all.inverse_far_norm, own.inverse_far_norm);
}

}  // namespace

void RoundRows::cuda(Gpu gpu, RowShape shape, std::span<const std::byte> rows,
                     std::span<const double> divisors, Frame frame, std::span<const double> centre,
                     std::span<std::byte> shadow) {
  const GpuTile tile = shadow_tile(shape.columns);
  with_rows(shape, rows, divisors, [&]<class T>(Rows<T> typed) {
    launch(gpu, {tile.tiles_for(shape.count)}, round_rows<T>, typed, frame.scale, centre.data(),
           tile, shadow.data());
  });
}

void RoundCentroids::cuda(Gpu gpu, ModelShape model, std::span<const double> centroids, Frame frame,
                          std::span<const double> centre, std::span<std::byte> table) {
  const GpuTile tile = centroid_tile(model);
  const std::uint32_t padded = round_up(model.clusters, tile.vectors);
  clear(gpu, table.data(), table_header_bytes);
  launch(gpu, {padded / (block_size / lanes_per_centroid)}, round_centroids,
         Rows<double>{centroids.data(), nullptr, model.clusters, model.columns}, frame.scale,
         centre.data(), tile, table.data());
}

}  // namespace starmeans::kmeans
