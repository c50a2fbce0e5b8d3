#include <bit>

#include "codelets/cpd/mttkrp.hpp"
#include "codelets/cuda.cuh"

namespace starmeans::cpd {
namespace {

/// What a thread holds of a row: one 16-byte load.
template <class T>
struct alignas(16) Pack {
  static constexpr unsigned size = 16 / sizeof(T);
  T elements[size];
};

/// Nonzeros whose rows a thread has in flight at once.
constexpr unsigned group = 4;

/// A tile in shared memory, as coordinates whatever the storage.
template <class T>
struct Tile {
  T values[tile_nonzeros];
  union {
    std::uint32_t starts[tile_nonzeros + 1];
    Pack<T> sums[block_size];
  };
  std::uint32_t rows[max_order][tile_nonzeros];

  static constexpr std::size_t bytes(unsigned order) {
    return sizeof(Tile) - (max_order - order) * sizeof(std::uint32_t) * tile_nonzeros;
  }
};

/// Reads the batch in whole lines and once, so that it may as well lie in pinned host memory. A
/// short tile is filled up with zeros at its last coordinates.
template <class T>
__device__ void load_tile(const BatchLayout& layout, const std::uint32_t* batch, Tile<T>& tile) {
  const std::uint32_t first = blockIdx.x * tile_nonzeros;
  const auto nonzero = [&](unsigned at) { return min(first + at, layout.count - 1); };
  for (unsigned at = threadIdx.x; at < tile_nonzeros; at += block_size) {
    tile.values[at] = first + at < layout.count ? reinterpret_cast<const T*>(batch)[first + at] : 0;
    for (unsigned level = layout.compressed_levels; level < layout.order; ++level) {
      tile.rows[level][at] = batch[layout.levels[level].rows + nonzero(at)];
    }
  }
  for (unsigned level = 0; level < layout.compressed_levels; ++level) {
    const BatchLayout::Level arrays = layout.levels[level];
    const std::uint32_t first_node = batch[arrays.tile_nodes + blockIdx.x];
    const unsigned nodes = batch[arrays.tile_nodes + blockIdx.x + 1] - first_node + 1;
    for (unsigned at = threadIdx.x; at < nodes; at += block_size) {
      tile.starts[at] = batch[arrays.starts + first_node + at];
    }
    __syncthreads();
    for (unsigned at = threadIdx.x; at < tile_nonzeros; at += block_size) {
      unsigned node = 0;
      for (unsigned left = nodes; left > 1; left -= left / 2) {
        if (tile.starts[node + left / 2] <= nonzero(at)) node += left / 2;
      }
      tile.rows[level][at] = batch[arrays.rows + first_node + node];
    }
    __syncthreads();
  }
  __syncthreads();
}

template <class T>
__device__ void add_atomically(Pack<T>& to, const Pack<T>& sum) {
  for (unsigned at = 0; at < Pack<T>::size; ++at) atomicAdd(&to.elements[at], sum.elements[at]);
}

template <class T>
__device__ void add(Pack<T>& to, const Pack<T>& other) {
  for (unsigned at = 0; at < Pack<T>::size; ++at) to.elements[at] += other.elements[at];
}

/// Sums `count` nonzeros into one column of packs, whose rows are `packs` apart. Other threads may
/// have a part of its first and last slices: it adds to the first, and returns the last.
template <class T>
__device__ Pack<T> sum_run(const Tile<T>& tile, unsigned order, unsigned first, unsigned count,
                           Pack<T>* column, std::size_t packs) {
  const std::uint32_t first_slice = tile.rows[0][first];
  std::uint32_t slice = first_slice;
  Pack<T> sum{};
  for (unsigned at = first; at < first + count; at += group) {
    Pack<T> products[group];
#pragma unroll
    for (unsigned one = 0; one < group; ++one) {
      for (T& element : products[one].elements) element = tile.values[at + one];
    }
    for (unsigned level = 1; level < order; ++level) {
      const auto rows = reinterpret_cast<const Pack<std::uint32_t>&>(tile.rows[level][at]);
#pragma unroll
      for (unsigned one = 0; one < group; ++one) {
        const auto row = bits_as<Pack<T>>(
            __ldg(reinterpret_cast<const uint4*>(column + rows.elements[one] * packs)));
        for (unsigned in = 0; in < Pack<T>::size; ++in) {
          products[one].elements[in] *= row.elements[in];
        }
      }
    }
    const auto slices = reinterpret_cast<const Pack<std::uint32_t>&>(tile.rows[0][at]);
#pragma unroll
    for (unsigned one = 0; one < group; ++one) {
      if (slices.elements[one] != slice) {
        if (slice == first_slice) {
          add_atomically(column[slice * packs], sum);
        } else {
          column[slice * packs] = sum;
        }
        slice = slices.elements[one];
        sum = {};
      }
      add(sum, products[one]);
    }
  }
  return sum;
}

/// A block takes a tile. Each `team` of threads spans a row, and takes an equal run of nonzeros.
template <class T>
__global__ void __launch_bounds__(block_size)
    mttkrp(const __grid_constant__ BatchLayout layout, const std::uint32_t* batch, unsigned team,
           Pack<T>* factors) {
  extern __shared__ uint4 shared[];
  auto& tile = *reinterpret_cast<Tile<T>*>(shared);
  load_tile(layout, batch, tile);

  const unsigned packs = layout.format.width() / Pack<T>::size;
  const unsigned count = tile_nonzeros / block_size * team;
  const unsigned first = threadIdx.x / team * count;
  const std::size_t last_slice = tile.rows[0][first + count - 1];
  // Atomics on one address queue up, so a tile within a long slice sends only one set.
  const bool one_slice = tile.rows[0][0] == tile.rows[0][tile_nonzeros - 1];
  for (unsigned first_pack = 0; first_pack < packs; first_pack += team) {
    const unsigned pack = first_pack + threadIdx.x % team;
    Pack<T> sum{};
    if (pack < packs) sum = sum_run(tile, layout.order, first, count, factors + pack, packs);
    if (one_slice) {
      tile.sums[threadIdx.x] = sum;
      __syncthreads();
      if (threadIdx.x < team) {
        for (unsigned other = threadIdx.x + team; other < block_size; other += team) {
          add(sum, tile.sums[other]);
        }
      }
      __syncthreads();
    }
    if (pack < packs && (!one_slice || threadIdx.x < team)) {
      add_atomically(factors[last_slice * packs + pack], sum);
    }
  }
}

}  // namespace

void ClearRows::cuda(Gpu gpu, FactorRange range, std::span<Line> factors) {
  if (range.count > 0) clear(gpu, range.of(factors).data(), range.bytes());
}

void Mttkrp::cuda(Gpu gpu, const BatchLayout& layout, std::span<const std::uint32_t> batch,
                  std::span<Line> factors) {
  layout.format.with_type([&]<class T>(T) {
    const unsigned team = std::min(warp_size, std::bit_ceil(layout.format.width() / Pack<T>::size));
    launch(gpu, {layout.tiles(), block_size, Tile<T>::bytes(layout.order)}, mttkrp<T>, layout,
           batch.data(), team, reinterpret_cast<Pack<T>*>(factors.data()));
  });
}

}  // namespace starmeans::cpd
