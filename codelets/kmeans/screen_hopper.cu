#include "codelets/hopper.cuh"
#include "codelets/kmeans/minima.cuh"

/// The screen on wgmma and the bulk copy engine, in one persistent block per multiprocessor.
///
/// Each consumer warpgroup holds one tile of rows in a *seat* while every centroid passes through a
/// ring of *stages* that all consumers read. Columns of the rows that do not fit the seat pass
/// through the stages too. Two more warps trail the consumers and gather rows from the host, so
/// that the link is busy while the tensor cores are.
namespace starmeans::kmeans {
namespace {

using namespace hopper;

constexpr unsigned most_buffers = 32;
constexpr unsigned ring_barrier_bytes = 2 * most_buffers * sizeof(std::uint64_t);
constexpr unsigned barrier_bytes = 2 * ring_barrier_bytes + 128;
constexpr unsigned row_column_bytes = 2 * shadow_tile_rows;
constexpr unsigned row_header_bytes = shadow_tile_rows * sizeof(ShadowTerms);

struct Pipeline {
  unsigned seated_columns;
  unsigned seats;
  unsigned seat_bytes;
  unsigned stages;
  unsigned stage_bytes;
  /// Consumers multiply one after another, so that each takes its minima while the others keep the
  /// tensor cores busy. Left alone they fall into step. The ring must hold a whole centroid tile.
  bool take_turns;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// A position in a ring of buffers, each with a barrier for "filled" and one for "freed".
struct Ring {
  unsigned barriers;
  unsigned size;
  unsigned index = 0;
  unsigned parity = 0;

  [[nodiscard]] __device__ Barrier filled() const { return {barriers + 16 * index}; }
  [[nodiscard]] __device__ Barrier freed() const { return {barriers + 16 * index + 8}; }

  __device__ void advance(unsigned steps = 1) {
    index += steps;
    if (index >= size) {
      index -= size;
      parity ^= 1;
    }
  }
};

template <bool Long, unsigned Consumers, unsigned Width, unsigned Steps>
class Block {
 public:
  __device__ Block(const ScreenJob& job, const Pipeline& pipe, std::byte* shared)
      : job_(job),
        pipe_(pipe),
        shared_(shared),
        base_(static_cast<unsigned>(__cvta_generic_to_shared(shared))),
        row_tiles_(ceil_div(job.rows, shadow_tile_rows)),
        seats_{base_, pipe.seats},
        stages_{base_ + ring_barrier_bytes, pipe.stages} {}

  __device__ void init_barriers() const {
    for (Ring ring = seats_; ring.parity == 0; ring.advance()) {
      ring.filled().init(1);
      ring.freed().init(4);
    }
    for (Ring ring = stages_; ring.parity == 0; ring.advance()) {
      ring.filled().init(1);
      ring.freed().init(4 * Consumers);
    }
    for (unsigned consumer = 0; consumer < Consumers; ++consumer) turn(consumer).init(4);
    for (unsigned warp = 0; warp < 4 * Consumers; ++warp) tiles_done(warp) = 0;
    publish_barriers();
  }

  __device__ void fill_seats() {
    for (unsigned first = first_tile(); first < row_tiles_; first += tile_step()) {
      for (unsigned consumer = 0; consumer < Consumers; ++consumer, seats_.advance()) {
        seats_.freed().wait(seats_.parity ^ 1);
        seats_.filled().expect(pipe_.seat_bytes);
        bulk_copy(base_ + seat(), row_tile(first + consumer), pipe_.seat_bytes, seats_.filled());
      }
    }
  }

  __device__ void fill_stages() {
    for (unsigned first = first_tile(); first < row_tiles_; first += tile_step()) {
      const std::byte* source = job_.table + table_header_bytes;
      for (unsigned tile = 0; tile < job_.centroid_tiles; ++tile) {
        for (unsigned column = 0; column < job_.row_tile.columns; column += stage_columns) {
          const unsigned header = column == 0 ? norm_bytes : 0;
          const unsigned centroid_bytes = header + stage_columns * 2 * Width;
          const unsigned row_bytes =
              column < pipe_.seated_columns ? 0 : stage_columns * row_column_bytes;
          stages_.freed().wait(stages_.parity ^ 1);
          stages_.filled().expect(centroid_bytes + Consumers * row_bytes);
          bulk_copy(base_ + stage() + norm_bytes - header, source, centroid_bytes,
                    stages_.filled());
          source += centroid_bytes;
          for (unsigned consumer = 0; row_bytes > 0 && consumer < Consumers; ++consumer) {
            bulk_copy(base_ + staged_rows(consumer),
                      row_tile(first + consumer) + row_header_bytes + column * row_column_bytes,
                      row_bytes, stages_.filled());
          }
          stages_.advance();
        }
      }
    }
  }

  __device__ void consume(unsigned consumer) {
    const CentroidTerms centroid_terms = job_.header().terms;
    const unsigned row_in_tile = threadIdx.x % warpgroup_size / warp_size * 16 + lane_index() / 4;
    seats_.advance(consumer);
    turn_parity_ = consumer == 0 ? 1 : 0;

    for (unsigned first = first_tile(); first < row_tiles_; first += tile_step()) {
      seats_.filled().wait(seats_.parity);
      const auto* const seated = reinterpret_cast<const ShadowTerms*>(shared_ + seat());
      const RowPair<Long> pair(job_, seated + row_in_tile);
      Minima minima[2];
      const unsigned tiles = Width == group_size ? 1 : job_.centroid_tiles;
      for (unsigned tile = 0; tile < tiles; ++tile) {
        Scores<groups> scores;
        multiply_tile(consumer, pair, scores);
        if (tile == tiles - 1 && lane_index() == 0) seats_.freed().arrive();
        scores.end(pair);
        minima[0].add(scores, 0, tile * groups);
        minima[1].add(scores, 1, tile * groups);
      }
      seats_.advance(Consumers);
      const unsigned row = (first + consumer) * shadow_tile_rows + row_in_tile;
      Minima::finish(minima, job_, centroid_terms, row, pair);
      if (job_.gather.to == nullptr) continue;
      __threadfence_block();
      __syncwarp();
      if (lane_index() == 0) tiles_done(threadIdx.x / warp_size) = first + 1;
    }
  }

  /// Called by a whole warp, for one half of each tile.
  __device__ void gather(unsigned half) const {
    for (unsigned first = first_tile(); first < row_tiles_; first += tile_step()) {
      for (unsigned consumer = 0; consumer < Consumers; ++consumer) {
        const unsigned row = consumer * shadow_tile_rows + half * warp_size + lane_index();
        while (tiles_done(row / 16) <= first) __nanosleep(200);
        __threadfence_block();
        job_.gather.copy_changed(first * shadow_tile_rows + row, job_.rows, job_.labels);
      }
    }
  }

 private:
  static constexpr int groups = Width / group_size;
  static constexpr unsigned norm_bytes = Width * sizeof(float);
  static constexpr unsigned stage_columns = Steps * GpuTile::depth;

  /// Starts the products of one stage, and returns the barrier that frees it.
  __device__ __forceinline__ Barrier start_products(unsigned rows, Scores<groups>& scores) {
    const std::uint64_t left = describe(base_ + rows, shadow_tile_rows);
    const std::uint64_t right = describe(base_ + stage() + norm_bytes, Width);
    begin_products();
#pragma unroll
    for (unsigned step = 0; step < Steps; ++step) {
      multiply(scores.values, left + step * 2 * shadow_tile_rows, right + step * 2 * Width);
    }
    commit_products();
    const Barrier freed = stages_.freed();
    stages_.advance();
    return freed;
  }

  __device__ __forceinline__ void multiply_tile(unsigned consumer, const RowPair<Long>& pair,
                                                Scores<groups>& scores) {
    const auto rows_from = [&](unsigned column) {
      return column < pipe_.seated_columns ? seat() + row_header_bytes + column * row_column_bytes
                                           : staged_rows(consumer);
    };
    stages_.filled().wait(stages_.parity);
    scores.start(reinterpret_cast<const float*>(shared_ + stage()), pair);
    pin_registers(scores.values);
    if (pipe_.take_turns) turn(consumer).wait(turn_parity_);
    turn_parity_ ^= 1;

    Barrier previous = start_products(rows_from(0), scores);
    for (unsigned column = stage_columns; column < job_.row_tile.columns; column += stage_columns) {
      stages_.filled().wait(stages_.parity);
      const Barrier freed = start_products(rows_from(column), scores);
      wait_for_products<1>();
      if (lane_index() == 0) previous.arrive();
      previous = freed;
    }
    if (pipe_.take_turns && lane_index() == 0) {
      turn(consumer == Consumers - 1 ? 0 : consumer + 1).arrive();
    }
    wait_for_products<0>();
    pin_registers(scores.values);
    if (lane_index() == 0) previous.arrive();
  }

  /// Past the first tile of the last round whose labels this consumer warp has written.
  [[nodiscard]] __device__ volatile unsigned& tiles_done(unsigned warp) const {
    return reinterpret_cast<unsigned*>(shared_ + 2 * ring_barrier_bytes + 64)[warp];
  }

  [[nodiscard]] __device__ Barrier turn(unsigned consumer) const {
    return {base_ + 2 * ring_barrier_bytes + 8 * consumer};
  }

  [[nodiscard]] __device__ static unsigned first_tile() { return blockIdx.x * Consumers; }
  [[nodiscard]] __device__ static unsigned tile_step() { return gridDim.x * Consumers; }

  /// A consumer past the last tile repeats it, and writes nothing.
  [[nodiscard]] __device__ const std::byte* row_tile(unsigned tile) const {
    return job_.shadow + min(tile, row_tiles_ - 1) * job_.row_tile.bytes();
  }

  [[nodiscard]] __device__ unsigned seat() const {
    return barrier_bytes + seats_.index * pipe_.seat_bytes;
  }

  [[nodiscard]] __device__ unsigned stage() const {
    return barrier_bytes + pipe_.seats * pipe_.seat_bytes + stages_.index * pipe_.stage_bytes;
  }

  [[nodiscard]] __device__ unsigned staged_rows(unsigned consumer) const {
    return stage() + norm_bytes + stage_columns * (2 * Width + consumer * row_column_bytes);
  }

  const ScreenJob& job_;
  const Pipeline& pipe_;
  std::byte* shared_;
  unsigned base_;
  unsigned row_tiles_;
  Ring seats_;
  Ring stages_;
  unsigned turn_parity_ = 0;
};

#endif

template <bool Long, unsigned Consumers, unsigned Width, unsigned Steps>
__global__ void __launch_bounds__((Consumers + 1) * warpgroup_size, 1)
    screen(const __grid_constant__ ScreenJob job, const __grid_constant__ Pipeline pipe) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(128) std::byte shared[];
  Block<Long, Consumers, Width, Steps> block(job, pipe, shared);
  if (threadIdx.x == 0) block.init_barriers();
  __syncthreads();

  // The shuffle tells the compiler that this is the same in the whole warp.
  const unsigned warpgroup = __shfl_sync(all_lanes, threadIdx.x / warpgroup_size, 0);
  if (warpgroup == Consumers) {
    shrink_registers<40>();
    if (threadIdx.x % warpgroup_size == 0) block.fill_seats();
    if (threadIdx.x % warpgroup_size == warp_size) block.fill_stages();
    const unsigned warp = threadIdx.x % warpgroup_size / warp_size;
    if (warp >= 2 && job.gather.to != nullptr) block.gather(warp - 2);
  } else {
    grow_registers<Consumers == 2 ? 232 : (Consumers == 3 ? 152 : 104)>();
    block.consume(warpgroup);
  }
#else
  __trap();
#endif
}

/// Divides shared memory between seats and stages.
Pipeline plan_pipeline(const ScreenJob& job, unsigned consumers, unsigned stage_columns) {
  const unsigned columns = job.row_tile.columns;
  const unsigned width = job.centroid_tile.vectors;
  constexpr unsigned room = shared_memory_bytes - barrier_bytes;
  Pipeline pipe{};
  pipe.take_turns = job.centroid_tiles > 1 && columns <= 256;
  pipe.seated_columns = columns;
  // Seating the start of long rows pays if they are read several times.
  if (columns > 256) pipe.seated_columns = job.centroid_tiles > 2 ? std::min(columns, 384U) : 0;
  pipe.seat_bytes = row_header_bytes + pipe.seated_columns * row_column_bytes;
  pipe.stage_bytes = job.centroid_tile.header_bytes + stage_columns * 2 * width;
  if (pipe.seated_columns < columns) {
    pipe.stage_bytes += consumers * stage_columns * row_column_bytes;
  }

  // Spare seats take the next rows early, from what a deep enough ring leaves.
  const unsigned ring_bytes =
      std::max(3 * pipe.stage_bytes, (job.centroid_tiles > 1 ? 88U : 32U) << 10);
  pipe.seats =
      std::clamp((room - std::min(room, ring_bytes)) / pipe.seat_bytes, consumers, most_buffers);
  // Without turns a consumer may lap another, and mistake the phase of a seat that they share.
  if (!pipe.take_turns) pipe.seats -= pipe.seats % consumers;
  pipe.stages = std::min((room - pipe.seats * pipe.seat_bytes) / pipe.stage_bytes, most_buffers);
  return pipe;
}

/// The steps of a stage are a constant, because the assembler waits for products issued in a loop.
template <bool Long, unsigned Consumers, unsigned Width, unsigned Steps, unsigned... OtherSteps>
void launch_screen(Gpu gpu, const ScreenJob& job) {
  constexpr unsigned stage_columns = Steps * GpuTile::depth;
  if constexpr (sizeof...(OtherSteps) > 0) {
    if (job.row_tile.columns % stage_columns != 0) {
      return launch_screen<Long, Consumers, Width, OtherSteps...>(gpu, job);
    }
  }
  const auto kernel = screen<Long, Consumers, Width, Steps>;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             shared_memory_bytes));
  const unsigned blocks =
      std::min<unsigned>(gpu.multiprocessors, ceil_div(job.rows, Consumers * shadow_tile_rows));
  launch(gpu, {blocks, (Consumers + 1) * warpgroup_size, shared_memory_bytes}, kernel, job,
         plan_pipeline(job, Consumers, stage_columns));
}

}  // namespace

void screen_on_hopper(Gpu gpu, ScreenJob job) {
  const bool long_rows = are_long(job.row_tile.columns);
  switch (job.centroid_tile.vectors) {
    case 64:
      return long_rows ? launch_screen<true, 4, 64, 4, 3, 2>(gpu, job)
                       : launch_screen<false, 4, 64, 8, 7, 6, 5, 4, 3, 2, 1>(gpu, job);
    case 128:
      return long_rows ? launch_screen<true, 3, 128, 4, 3, 2>(gpu, job)
                       : launch_screen<false, 3, 128, 8, 7, 6, 5, 4, 3, 2, 1>(gpu, job);
    default:
      return launch_screen<true, 2, 256, 2>(gpu, job);
  }
}

}  // namespace starmeans::kmeans
