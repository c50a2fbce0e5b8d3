#include "codelets/cpd/solve.hpp"
#include "codelets/cuda.cuh"

namespace starmeans::cpd {
namespace {

/// Rows that a thread multiplies at once, so that it loads each weight for several.
constexpr unsigned together = 4;
constexpr unsigned tile_elements = together * max_rank;

/// A block copies some rows to shared memory, and overwrites them with their product.
template <class T>
__global__ void __launch_bounds__(block_size)
    multiply_rows(FactorRange range, const T* __restrict__ weights, T* rows, double* inner) {
  __shared__ T tile[tile_elements];
  const unsigned columns = range.format.columns;
  const unsigned width = range.format.width();
  const unsigned groups = tile_elements / together / width;
  const std::size_t elements = range.count * width;
  const std::size_t step = std::size_t{groups} * together * width;
  double products = 0;
  for (std::size_t first = blockIdx.x * step; first < elements; first += gridDim.x * step) {
    for (unsigned at = threadIdx.x; at < step; at += block_size) {
      tile[at] = first + at < elements ? rows[first + at] : 0;
    }
    __syncthreads();
    for (unsigned job = threadIdx.x; job < groups * width; job += block_size) {
      const unsigned column = job % width;
      const unsigned top = job / width * together * width;
      T sums[together] = {};
      for (unsigned k = 0; k < columns; ++k) {
        const T weight = weights[k * width + column];
        for (unsigned one = 0; one < together; ++one) {
          sums[one] = fma(tile[top + one * width + k], weight, sums[one]);
        }
      }
      double product = 0;
      for (unsigned one = 0; one < together; ++one) {
        const unsigned at = top + one * width + column;
        product += static_cast<double>(tile[at]) * sums[one];
        if (first + at < elements) rows[first + at] = sums[one];
      }
      products += product * weights[columns * width + column];
    }
    __syncthreads();
  }
  for (unsigned distance = warp_size / 2; distance > 0; distance /= 2) {
    products += __shfl_down_sync(all_lanes, products, distance);
  }
  if (lane_index() == 0) atomicAdd(inner, products);
}

constexpr unsigned side = 16;
constexpr unsigned gram_rows = 128;
static_assert(side * side == block_size);

/// A block finds one square of the Gram matrix, over its share of the rows.
template <class T>
__global__ void __launch_bounds__(block_size)
    add_gram(FactorRange range, const T* rows, double* gram, double* squares) {
  __shared__ T left[gram_rows][side];
  __shared__ T right[gram_rows][side];
  const unsigned columns = range.format.columns;
  const unsigned width = range.format.width();
  const unsigned across = ceil_div(columns, side);
  const unsigned top = blockIdx.x % across * side;
  const unsigned start = blockIdx.x / across % across * side;
  if (start < top) return;
  const unsigned x = threadIdx.x % side;
  const unsigned y = threadIdx.x / side;
  const std::size_t shares = gridDim.x / (across * across);
  double total = 0;
  for (std::size_t first = std::size_t{blockIdx.x / (across * across)} * gram_rows;
       first < range.count; first += shares * gram_rows) {
    for (unsigned row = y; row < gram_rows; row += side) {
      const bool exists = first + row < range.count;
      left[row][x] = exists && top + x < columns ? rows[(first + row) * width + top + x] : 0;
      right[row][x] = exists && start + x < columns ? rows[(first + row) * width + start + x] : 0;
    }
    __syncthreads();
    T sum = 0;
    for (unsigned row = 0; row < gram_rows; ++row) sum = fma(left[row][y], right[row][x], sum);
    total += sum;
    __syncthreads();
  }
  const unsigned row = top + y;
  const unsigned column = start + x;
  if (row > column || column >= columns) return;
  atomicAdd(&gram[row * columns + column], total);
  atomicAdd(row == column ? &squares[row] : &gram[column * columns + row], total);
}

}  // namespace

void Solve::cuda(Gpu gpu, FactorRange range, std::span<const Line> weights, std::span<Line> factors,
                 std::span<double> gram, std::span<double> squares, std::span<double> inner) {
  for (const std::span<double> sums : {gram, squares, inner}) {
    clear(gpu, sums.data(), sums.size_bytes());
  }
  if (range.count == 0) return;
  const std::size_t resident = 6 * static_cast<std::size_t>(gpu.multiprocessors);
  const std::size_t tiles =
      ceil_div<std::size_t>(range.count * range.format.width(), tile_elements);
  const unsigned across = ceil_div(range.format.columns, side);
  const std::size_t shares = std::min(ceil_div<std::size_t>(range.count, gram_rows),
                                      ceil_div<std::size_t>(resident, across * (across + 1) / 2));
  range.format.with_type([&]<class T>(T) {
    T* const rows = reinterpret_cast<T*>(range.of(factors).data());
    launch(gpu, {static_cast<unsigned>(std::min(tiles, resident))}, multiply_rows<T>, range,
           reinterpret_cast<const T*>(weights.data()), rows, inner.data());
    launch(gpu, {static_cast<unsigned>(shares) * across * across}, add_gram<T>, range,
           static_cast<const T*>(rows), gram.data(), squares.data());
  });
}

}  // namespace starmeans::cpd
