#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "codelets/gemm/split.hpp"
#include "runtime/gemm/plan.hpp"

namespace starmeans::gemm {
namespace {

// Speeds of an H100 on PCIe 5. Only their proportions matter, and only to the speed of the plan.
constexpr double link_rate = 49e9;
constexpr double memory_rate = 2.5e12;
constexpr double plain_flops = 55e12;
constexpr double split_flops = 250e12;
constexpr double copy_latency = 20e-6;
constexpr double kernel_latency = 15e-6;
constexpr double task_latency = 60e-6;
constexpr double split_latency = 60e-6;
constexpr std::size_t multiprocessors = 132;

constexpr std::size_t max_tile_elements = std::size_t{1} << 27;
constexpr std::size_t full_speed_side = 256;
/// Slots beyond those in use, which keep both directions of the link busy.
constexpr std::size_t spare_slots = 2;

double real(std::size_t count) { return static_cast<double>(count); }

std::size_t slot_bytes(std::size_t vectors, std::size_t depth, std::size_t element_bytes,
                       bool splits) {
  return vectors * depth * element_bytes + (splits ? SplitLayout(vectors, depth).bytes() : 0);
}

/// The whole size, its half, its quarter and so on, and with `finely` its third, sixth and so on.
std::vector<std::size_t> tile_sides(std::size_t size, std::size_t least, std::size_t multiple,
                                    bool finely) {
  std::vector<std::size_t> sides{size};
  const auto add = [&](std::size_t parts) {
    const std::size_t side = ceil_div(size, parts);
    // Panels of 16,384 floats stream 6% faster than panels of 15,552.
    const std::size_t step = side > 8192 ? 1024 : multiple;
    if (side >= least) sides.push_back(side > step ? round_up(side, step) : side);
  };
  for (std::size_t parts = 2; size / parts >= least; parts *= 2) {
    add(parts);
    if (finely) add(parts / 2 * 3);
  }
  return sides;
}

/// Makes and times the plans of one tile size.
class Planner {
 public:
  Planner(const GpuJob& job, Shape tile)
      : job_(job),
        tile_(tile),
        tiles_{ceil_div(job.shape.m, tile.m), ceil_div(job.shape.n, tile.n),
               ceil_div(job.shape.k, tile.k)},
        a_bytes_(slot_bytes(tile.m, tile.k, job.element_bytes, job.splits)),
        b_bytes_(slot_bytes(tile.n, tile.k, job.element_bytes, job.splits)),
        c_bytes_(tile.m * tile.n * job.element_bytes),
        copy_a_(copy_seconds(job.orders[0], tile.m, job.shape.m, tile.k, job.shape.k)),
        copy_b_(copy_seconds(job.orders[1], tile.k, job.shape.k, tile.n, job.shape.n)),
        copy_c_(copy_seconds(job.orders[2], tile.m, job.shape.m, tile.n, job.shape.n)) {
    // Multiprocessors that a last wave leaves idle cost as much as the others.
    const auto [height, width] =
        job.orders[2] == Order::row_major ? std::pair(tile.m, tile.n) : std::pair(tile.n, tile.m);
    const double entries = job.splits ? Patching(height, width, multiprocessors).entries
                                      : real(round_up(height * width, multiprocessors * 128 * 64));
    const double arithmetic = 2 * entries * real(tile.k) / (job.splits ? split_flops : plain_flops);
    // About half of the time to read and write C is hidden.
    const double update = real(c_bytes_) / memory_rate;
    product_ = std::max(task_latency, kernel_latency + arithmetic + update);
  }

  void improve(std::optional<GpuPlan>& best) const {
    if (best && real(tiles_.m) * real(tiles_.n) * real(tiles_.k) * product_ > best->seconds) return;
    for (std::size_t columns = std::min(tiles_.n, max_slots); columns > 0;) {
      const std::size_t rounds = ceil_div(tiles_.n, columns);
      columns = ceil_div(tiles_.n, rounds);
      if (tiles_.k > 1) consider(with_passing_panels(columns), false, best);
      consider(with_whole_bands(columns), true, best);
      columns = std::min(columns - 1, columns * 7 / 8);
    }
  }

 private:
  /// The round's band of B stays, and each band of A passes once.
  [[nodiscard]] GpuPlan with_whole_bands(std::size_t columns) const {
    return {.tile = tile_,
            .block_columns = columns,
            .a_slots = std::min(2 + spare_slots, tiles_.m * tiles_.k),
            .b_slots = std::min(columns * tiles_.k + spare_slots, tiles_.n * tiles_.k),
            .c_slots = std::min(2 * columns + spare_slots, tiles_.m * tiles_.n),
            .splits = job_.splits};
  }

  /// As much of C as fits stays, and the panels of A and B pass. Tiles are sent for as far ahead
  /// as A has slots, and those rows of products must outlast the upload of a panel of B.
  [[nodiscard]] GpuPlan with_passing_panels(std::size_t columns) const {
    const auto ahead = static_cast<std::size_t>(
        std::ceil((real(columns) * copy_b_ + copy_a_) / (real(columns) * product_)));
    const std::size_t b_slots = 2 * columns;
    const auto left_by = [&](std::size_t a_slots) {
      return job_.budget - std::min(job_.budget, a_slots * a_bytes_ + b_slots * b_bytes_);
    };
    const std::size_t fitting = std::max(left_by(ahead + spare_slots) / (columns * c_bytes_),
                                         left_by(spare_slots) / (a_bytes_ + columns * c_bytes_));
    const std::size_t rows =
        ceil_div(tiles_.m, ceil_div(tiles_.m, std::clamp<std::size_t>(fitting, 1, tiles_.m)));
    return {.tile = tile_,
            .block_rows = rows,
            .block_columns = columns,
            .a_slots = std::min(std::min(rows, ahead) + spare_slots, tiles_.m * tiles_.k),
            .b_slots = std::min(b_slots, tiles_.n * tiles_.k),
            .c_slots = rows * columns,
            .splits = job_.splits};
  }

  void consider(GpuPlan plan, bool keeps_band, std::optional<GpuPlan>& best) const {
    if (std::max({plan.a_slots, plan.b_slots, plan.c_slots}) > max_slots) return;
    const std::size_t needed =
        plan.a_slots * a_bytes_ + plan.b_slots * b_bytes_ + plan.c_slots * c_bytes_;
    if (needed > job_.budget) return;

    // The rest of the budget holds tiles that will be used again.
    std::size_t rest = job_.budget - needed;
    const auto grow = [&](std::size_t& slots, std::size_t useful, std::size_t bytes) {
      const std::size_t more = std::min(std::clamp(useful, slots, max_slots) - slots, rest / bytes);
      slots += more;
      rest -= more * bytes;
    };
    grow(plan.b_slots, std::min(job_.b_recurs ? max_slots : 1 + spare_slots, tiles_.n * tiles_.k),
         b_bytes_);
    if (plan.block_columns < tiles_.n) grow(plan.a_slots, tiles_.m * tiles_.k, a_bytes_);
    if (!keeps_band) {
      grow(plan.c_slots, std::min(2 * plan.c_slots, tiles_.m * tiles_.n), c_bytes_);
    }
    plan.seconds = seconds(plan, keeps_band);
    if (!best || plan.seconds < best->seconds) best = plan;
  }

  /// Within a block, the GPU and both directions of the link work at once.
  [[nodiscard]] double seconds(const GpuPlan& plan, bool keeps_band) const {
    const double rounds = real(ceil_div(tiles_.n, plan.block_columns));
    const double blocks = real(ceil_div(tiles_.m, plan.block_rows));
    const double rows = real(tiles_.m) / blocks;
    const double columns = real(tiles_.n) / rounds;
    const double panels = real(tiles_.k);
    const double download = rows * columns * copy_c_;
    // A block that lacks slots of its own waits for the last one's tiles to leave. Uploads stop
    // meanwhile, but the GPU still has the old block's last panel and the new one's first.
    const double lacking = std::max(0.0, 2 * rows * columns - real(plan.c_slots));
    const double waiting = lacking * copy_c_ * (1 - 1 / (rounds * blocks));
    const double idle = std::max(0.0, waiting - 2 * (rows * columns - 1) * product_);
    const auto split = [&](std::size_t bytes) {
      return job_.splits ? split_latency + 2 * real(bytes) / memory_rate : 0;
    };
    const auto block = [&](double share_of_a, double share_of_b) {
      const double a_tiles = share_of_a * rows * panels;
      const double b_tiles = share_of_b * columns * panels;
      const double upload = a_tiles * copy_a_ + b_tiles * copy_b_ + (job_.reads_c ? download : 0);
      const double work = rows * columns * panels * product_ + a_tiles * split(a_bytes_) +
                          b_tiles * split(b_bytes_);
      return std::max({upload + waiting, work + idle, download});
    };
    const auto round = [&](double share_of_a) {
      return block(share_of_a, 1) + (blocks - 1) * block(share_of_a, keeps_band ? 0 : 1);
    };
    const double a_again = 1 - real(plan.a_slots) / real(tiles_.m * tiles_.k);
    const double first_upload = copy_a_ + copy_b_;
    const double ends = first_upload + product_ + download - std::max(first_upload, product_);
    return round(1) + (rounds - 1) * round(a_again) + ends;
  }

  /// A jump from one line to the next costs as much as an eighth of the gap would, up to 6 KB.
  [[nodiscard]] double copy_seconds(Order order, std::size_t rows, std::size_t all_rows,
                                    std::size_t columns, std::size_t all_columns) const {
    const bool by_rows = order == Order::row_major;
    const std::size_t gap = by_rows ? all_columns - columns : all_rows - rows;
    const std::size_t jump = std::min<std::size_t>(gap * job_.element_bytes / 8, 6000);
    const std::size_t bytes =
        rows * columns * job_.element_bytes + jump * (by_rows ? rows : columns);
    return copy_latency + real(bytes) / link_rate;
  }

  const GpuJob& job_;
  Shape tile_;
  Shape tiles_;
  std::size_t a_bytes_;
  std::size_t b_bytes_;
  std::size_t c_bytes_;
  double copy_a_;
  double copy_b_;
  double copy_c_;
  double product_ = 0;
};

}  // namespace

std::size_t GpuPlan::bytes(std::size_t element_bytes) const {
  return a_slots * slot_bytes(tile.m, tile.k, element_bytes, splits) +
         b_slots * slot_bytes(tile.n, tile.k, element_bytes, splits) +
         c_slots * tile.m * tile.n * element_bytes;
}

std::optional<GpuPlan> plan_gpu(const GpuJob& job) {
  // Sides under twice this fit in any case, if the tiles are not split.
  const auto fitting = static_cast<std::size_t>(std::sqrt(job.budget / job.element_bytes / 64));
  if (fitting < 4) return std::nullopt;
  const std::size_t least = std::min(fitting, full_speed_side);
  GpuJob feasible = job;
  feasible.splits = job.splits && fitting >= 2 * full_speed_side;

  // Where memory is short, the best tiles are those that just fill it.
  const auto [rows, columns, inner] = job.shape;
  const bool finely =
      real(rows + columns) * real(inner) * real(job.element_bytes) > real(job.budget);
  const std::vector<std::size_t> widths = tile_sides(columns, least, full_speed_side, finely);
  const std::vector<std::size_t> depths = tile_sides(inner, least, 64, finely);

  std::optional<GpuPlan> best;
  for (const std::size_t m : tile_sides(rows, least, full_speed_side, finely)) {
    for (const std::size_t n : widths) {
      for (const std::size_t k : depths) {
        if (k > max_panel_depth || std::max({m * n, m * k, n * k}) > max_tile_elements) continue;
        Planner(feasible, {m, n, k}).improve(best);
      }
    }
  }
  return best;
}

}  // namespace starmeans::gemm
