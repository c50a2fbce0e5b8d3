#include <cuda_pipeline_primitives.h>

#include "codelets/kmeans/minima.cuh"

/// The screen for any GPU from sm_75, on mma.sync. Each warp scores its own 16 rows, whose
/// fragments come straight from the cache. The centroids pass through shared memory.
namespace starmeans::kmeans {
namespace {

constexpr unsigned screen_threads = 128;
constexpr unsigned rows_per_warp = 16;
constexpr unsigned stage_steps = 2;
constexpr unsigned stage_columns = stage_steps * GpuTile::depth;
constexpr unsigned stages = 4;

/// Adds the product of 16 rows and 8 centroids over 16 columns.
__device__ __forceinline__ void multiply(float* sums, const unsigned (&rows)[4], unsigned low,
                                         unsigned high) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(low), "r"(high));
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(rows[2 * half]), "r"(rows[2 * half + 1]), "r"(half == 0 ? low : high));
  }
#endif
}

/// Walks the table in stages of `Width` centroids, of which a tile holds `TileWidth`.
template <unsigned Width, unsigned TileWidth>
class Ring {
 public:
  struct Stage {
    uint4 norms[Width / 4];
    uint4 values[stage_columns / 8][Width];
  };

  __device__ Ring(const ScreenJob& job, Stage* ring)
      : base_(static_cast<unsigned>(__cvta_generic_to_shared(ring))),
        header_(reinterpret_cast<const uint4*>(job.table + table_header_bytes)),
        groups_(job.centroid_tile.columns / 8),
        parts_left_(job.centroid_tiles * (TileWidth / Width)) {}

  /// Called by the whole block. Starts to copy the next stage, if there is one.
  __device__ __forceinline__ void load_next() {
    if (parts_left_ > 0) {
      const unsigned first = TileWidth == Width || parts_left_ % 2 == 0 ? 0 : Width;
      const unsigned target = base_ + loaded_++ % stages * sizeof(Stage) + threadIdx.x * 16;
      if (group_ == 0 && threadIdx.x < Width / 4) copy(target, header_ + first / 4 + threadIdx.x);
      const uint4* const source =
          header_ + (TileWidth / 4 + first + group_ * TileWidth + threadIdx.x);
      constexpr unsigned groups_at_once = screen_threads / Width;
#pragma unroll
      for (unsigned group = 0; group < stage_columns / 8; group += groups_at_once) {
        if (group >= 2 && group_ + 2 >= groups_) break;
        copy(target + (Width / 4 + group * Width) * 16, source + group * TileWidth);
      }
      group_ += stage_columns / 8;
      if (group_ >= groups_) {
        group_ = 0;
        if (--parts_left_ % (TileWidth / Width) == 0)
          header_ += TileWidth / 4 + groups_ * TileWidth;
      }
    }
    __pipeline_commit();
  }

  __device__ __forceinline__ void multiply_step(unsigned stage, unsigned step,
                                                const unsigned (&rows)[4], float* sums) const {
    const unsigned own = lane_index() / 8 % 2 * Width + lane_index() / 16 * 8 + lane_index() % 8;
    const unsigned address = base_ + stage * sizeof(Stage) + (Width / 4 + own) * 16;
#pragma unroll
    for (unsigned first = 0; first < Width; first += 16) {
      unsigned parts[4];
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                   : "r"(address + (2 * step * Width + first) * 16));
      multiply(sums + first / 2, rows, parts[0], parts[1]);
      multiply(sums + first / 2 + 4, rows, parts[2], parts[3]);
    }
  }

 private:
  __device__ static void copy(unsigned target, const uint4* source) {
    __pipeline_memcpy_async(__cvta_shared_to_generic(target), source, sizeof(uint4));
  }

  unsigned base_;
  const uint4* header_;
  unsigned groups_;
  unsigned parts_left_;
  unsigned group_ = 0;
  unsigned loaded_ = 0;
};

/// Each 128 bytes of a tile are one fragment, a word per lane.
struct RowFragments {
  unsigned steps[stage_steps][4];

  __device__ __forceinline__ void load(const unsigned* words, unsigned column, unsigned columns) {
    constexpr unsigned group_words = shadow_tile_rows * 4;
    words += column / 8 * group_words;
#pragma unroll
    for (unsigned part = 0; part < 4 * stage_steps; ++part) {
      if (part >= 4 && column + GpuTile::depth >= columns) break;
      steps[part / 4][part % 4] = __ldg(words + part / 2 * group_words + part % 2 * warp_size);
    }
  }
};

template <bool Long, unsigned Width, unsigned TileWidth>
__global__ void __launch_bounds__(screen_threads, 3) screen(ScreenJob job) {
  constexpr int groups = Width / group_size;
  __shared__ typename Ring<Width, TileWidth>::Stage shared[stages];
  Ring<Width, TileWidth> ring(job, shared);
  const unsigned columns = job.row_tile.columns;

  const std::byte* const tile = job.shadow + blockIdx.x * job.row_tile.bytes();
  const unsigned first_row = threadIdx.x / warp_size * rows_per_warp;
  const unsigned row = first_row + lane_index() / quad_size;
  const RowPair<Long> pair(job, reinterpret_cast<const ShadowTerms*>(tile) + row);
  const unsigned* const words =
      reinterpret_cast<const unsigned*>(tile + job.row_tile.header_bytes) + first_row * 4 +
      lane_index();

  for (unsigned stage = 1; stage < stages; ++stage) ring.load_next();
  RowFragments rows;
  rows.load(words, 0, columns);

  Minima minima[2];
  unsigned used = 0;
  for (unsigned first = 0; first < job.centroid_tiles * TileWidth; first += Width) {
    Scores<groups> scores;
    for (unsigned column = 0; column < columns; column += stage_columns) {
      __pipeline_wait_prior(stages - 2);
      __syncthreads();
      ring.load_next();
      const unsigned stage = used++ % stages;
      if (column == 0) scores.start(reinterpret_cast<const float*>(shared[stage].norms), pair);
      const RowFragments own = rows;
      rows.load(words, column + stage_columns < columns ? column + stage_columns : 0, columns);
      ring.multiply_step(stage, 0, own.steps[0], scores.values);
      if (column + GpuTile::depth < columns)
        ring.multiply_step(stage, 1, own.steps[1], scores.values);
    }
    scores.end(pair);
    minima[0].add(scores, 0, first / group_size);
    minima[1].add(scores, 1, first / group_size);
  }
  Minima::finish(minima, job, job.header().terms, blockIdx.x * shadow_tile_rows + row, pair);
}

__global__ void gather(ScreenJob job) {
  job.gather.copy_changed(static_cast<std::uint32_t>(thread_index()), job.rows, job.labels);
}

}  // namespace

void screen_generally(Gpu gpu, ScreenJob job) {
  static_assert(screen_threads / warp_size * rows_per_warp == shadow_tile_rows && stage_steps == 2);
  const unsigned width = job.centroid_tile.vectors;
  auto* kernel = width == 64 ? screen<false, 64, 64> : screen<false, 128, 128>;
  if (are_long(job.row_tile.columns)) {
    kernel = width == 64 ? screen<true, 64, 64>
                         : (width == 128 ? screen<true, 128, 128> : screen<true, 128, 256>);
  }
  launch(gpu, {ceil_div(job.rows, shadow_tile_rows), screen_threads}, kernel, job);
  if (job.gather.to != nullptr) launch(gpu, {ceil_div(job.rows, block_size)}, gather, job);
}

}  // namespace starmeans::kmeans
