#include <cuda_fp16.h>

#include "codelets/cuda.cuh"
#include "codelets/gemm/split.hpp"

namespace starmeans::gemm {
namespace {

constexpr unsigned group = 8;
constexpr unsigned chunks_per_warp = 8;
constexpr std::uint32_t infinity_bits = 0x7f800000;

struct alignas(16) Halves {
  __half entries[group];
};

struct SplitJob {
  const float* values;
  unsigned vectors;
  unsigned depth;
  std::size_t vector_step;
  std::size_t entry_step;
  SplitLayout layout;
  std::byte* split;

  [[nodiscard]] __device__ VectorSummary& summary(unsigned vector) const {
    return reinterpret_cast<VectorSummary*>(split + layout.summaries_at())[vector];
  }
};

/// A warp takes 8 vectors through a few chunks, and a lane one group of entries in each. It thus
/// reads whole sectors in either order of the tile.
struct Lane {
  unsigned vector;
  unsigned first_chunk;
  unsigned end_chunk;
  unsigned group_index;

  __device__ explicit Lane(const SplitJob& job) {
    const auto warp = static_cast<unsigned>(thread_index() / warp_size);
    const unsigned warps_across = job.layout.vectors / 8;
    vector = warp % warps_across * 8 + lane_index() % 8;
    first_chunk = warp / warps_across * chunks_per_warp;
    end_chunk = min(first_chunk + chunks_per_warp, job.layout.chunks);
    group_index = lane_index() / 8;
  }

  __device__ void read(const SplitJob& job, unsigned chunk, float (&entries)[group]) const {
    const unsigned first = chunk * SplitLayout::chunk_depth + group_index * group;
#pragma unroll
    for (unsigned at = 0; at < group; ++at) {
      const bool inside = vector < job.vectors && first + at < job.depth;
      entries[at] =
          inside ? __ldg(job.values + vector * job.vector_step + (first + at) * job.entry_step) : 0;
    }
  }
};

/// A memset may go to a copy engine, and would wait there for the tiles that are on their way.
__global__ void clear_summaries(SplitJob job) { job.summary(thread_index()) = {}; }

__global__ void find_largest(SplitJob job) {
  const Lane lane(job);
  // As bits, a NaN is larger than any number.
  std::uint32_t largest = 0;
  for (unsigned chunk = lane.first_chunk; chunk < lane.end_chunk; ++chunk) {
    float entries[group];
    lane.read(job, chunk, entries);
    for (const float entry : entries) largest = max(largest, __float_as_uint(entry) & 0x7fffffffU);
  }
  largest = max(largest, __shfl_xor_sync(all_lanes, largest, 8));
  largest = max(largest, __shfl_xor_sync(all_lanes, largest, 16));
  if (lane.group_index == 0) atomicMax(&job.summary(lane.vector).largest, largest);
}

__global__ void split_entries(SplitJob job) {
  const Lane lane(job);
  const int exponent = scale_exponent({job.summary(lane.vector).largest, 0});
  std::uint32_t large = 0;
  for (unsigned chunk = lane.first_chunk; chunk < lane.end_chunk; ++chunk) {
    float entries[group];
    lane.read(job, chunk, entries);
    Halves high;
    Halves low;
#pragma unroll
    for (unsigned at = 0; at < group; ++at) {
      const float scaled = ldexpf(entries[at], exponent);
      large += fabsf(scaled) >= 0x1p7F ? 1 : 0;
      high.entries[at] = __float2half_rn(scaled);
      low.entries[at] = __float2half_rn(scaled - __half2float(high.entries[at]));
    }
    uint4* const out =
        reinterpret_cast<uint4*>(job.split + job.layout.chunk_at(lane.vector, chunk)) +
        lane.group_index * SplitLayout::chunk_vectors + lane.vector % SplitLayout::chunk_vectors;
    out[0] = bits_as<uint4>(high);
    out[SplitLayout::chunk_bytes / 2 / sizeof(uint4)] = bits_as<uint4>(low);
  }
  large += __shfl_xor_sync(all_lanes, large, 8);
  large += __shfl_xor_sync(all_lanes, large, 16);
  if (lane.group_index == 0) atomicAdd(&job.summary(lane.vector).large_entries, large);
}

/// One block.
__global__ void find_density(SplitJob job, std::uint32_t* density) {
  __shared__ std::uint32_t least_of_all;
  if (threadIdx.x == 0) least_of_all = job.depth;
  __syncthreads();
  std::uint32_t least = job.depth;
  for (unsigned vector = threadIdx.x; vector < job.vectors; vector += blockDim.x) {
    const VectorSummary summary = job.summary(vector);
    if (summary.largest == 0) continue;
    least = min(least, summary.largest < infinity_bits ? summary.large_entries : 0);
  }
  atomicMin(&least_of_all, least);
  __syncthreads();
  if (threadIdx.x == 0) *density = least_of_all;
}

}  // namespace

void SplitTile::cuda(Gpu gpu, Matrix<const float> tile, std::uint32_t* density,
                     std::span<const float> values, std::span<std::byte> split) {
  const SplitLayout layout(tile.rows, tile.columns);
  const SplitJob job{.values = values.data(),
                     .vectors = static_cast<unsigned>(tile.rows),
                     .depth = static_cast<unsigned>(tile.columns),
                     .vector_step = tile.by_rows() ? tile.columns : 1,
                     .entry_step = tile.by_rows() ? 1 : tile.rows,
                     .layout = layout,
                     .split = split.data()};
  const Grid grid{layout.vectors / 8 / warps_per_block * ceil_div(layout.chunks, chunks_per_warp)};
  launch(gpu, {layout.vectors / block_size}, clear_summaries, job);
  launch(gpu, grid, find_largest, job);
  launch(gpu, grid, split_entries, job);
  launch(gpu, {1, 1024}, find_density, job, density);
}

}  // namespace starmeans::gemm
