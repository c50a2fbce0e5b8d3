#include "runtime/kmeans/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codelets/kmeans/assign.hpp"
#include "codelets/kmeans/pack.hpp"
#include "runtime/core/error.hpp"

namespace starmeans::kmeans {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// What of a batch crosses the link in some passes.
enum class Passing : std::uint8_t { nothing, rows, everything };

/// Bytes on a GPU for each row of a batch.
struct Footprint {
  std::size_t row;
  std::size_t shadow;
  std::size_t packed = 0;  ///< Of a shadow with a home on the host, if any may have one.
  std::size_t side;
  std::size_t scratch = assign_scratch_bytes(1) - assign_scratch_bytes(0) + sizeof(std::int32_t);

  explicit Footprint(const Job& job)
      : row(job.row_bytes),
        shadow(shadow_tile(job.model.columns).bytes() / shadow_tile_rows),
        side(job.side_bytes) {}

  /// Per row of every batch.
  [[nodiscard]] std::size_t kept(Passing passing) const {
    if (passing == Passing::everything) return 0;
    return shadow + side + (passing == Passing::nothing ? row : 0);
  }

  /// Per row of one batch. Gathered rows use the buffer of passing ones, unless a pass has both.
  [[nodiscard]] std::size_t working(Passing passing, std::size_t in_flight) const {
    const std::size_t passing_rows = passing == Passing::nothing ? 0 : row;
    const std::size_t own = scratch + in_flight * (sizeof(double) + passing_rows);
    return passing == Passing::everything ? own + in_flight * (packed + side) + shadow + row : own;
  }
};

/// StarPU and the kernels count in 32 bits.
std::size_t most_batch_rows(const Job& job) {
  const Footprint bytes(job);
  const std::size_t rows = 2048 * mebibyte / std::max({bytes.row, bytes.shadow, bytes.scratch});
  return std::min<std::size_t>(rows, 1 << 24);
}

/// Whole waves of the screen's blocks, where there are that many rows.
std::size_t wave_rows(const Job& job, const GpuResources& gpu) {
  const std::size_t width = centroid_tile(job.model).vectors;
  return gpu.multiprocessors * shadow_tile_rows * (width == 64 ? 4 : (width == 128 ? 3 : 2));
}

/// Kernels start and end with idle multiprocessors, so a batch should take a good millisecond; more
/// batches hide more of the first pass behind the upload.
std::size_t resident_batch_rows(const Job& job, const Resources& resources) {
  const auto shadow = static_cast<double>(Footprint(job).shadow);
  const double clusters = job.model.clusters;
  const double row_seconds =
      std::max({shadow * clusters / 6e14, clusters * 1.3e-13, shadow / 2e12});
  const std::size_t rows = ceil_div(job.rows, resources.gpus.size());
  const auto batches = static_cast<std::size_t>(
      std::clamp(static_cast<double>(rows) * row_seconds / 1e-3, 1.0, 16.0));
  return round_up(ceil_div(rows, batches), wave_rows(job, resources.gpus.front()));
}

/// Batches in flight take room from those that could stay.
std::size_t passing_batch_rows(const Job& job, const Footprint& bytes, const GpuResources& gpu,
                               std::size_t room, Passing passing, std::size_t in_flight,
                               std::size_t least_batches) {
  const std::size_t wave = wave_rows(job, gpu);
  const std::size_t window = std::clamp(room / (passing == Passing::rows ? 8 : 12),
                                        std::min(room / 3, 256 * mebibyte), 2560 * mebibyte);
  std::size_t rows = window / bytes.working(passing, in_flight);
  if (passing == Passing::everything) {
    // Small batches start the GPU sooner, and are a size that a core can take over.
    rows = std::min(rows,
                    std::max({job.rows / least_batches, 16 * mebibyte / job.row_bytes, 2 * wave}));
  }
  const std::size_t unit = rows >= wave ? wave : shadow_tile_rows;
  return std::max<std::size_t>(rows / unit, 1) * unit;
}

void cut(Plan& plan, const Job& job, std::size_t batch_rows, std::size_t gpus) {
  batch_rows = std::min(batch_rows, most_batch_rows(job));
  plan.batch_rows = 0;
  plan.batches.clear();
  for (std::size_t first = 0; first < job.rows; first += plan.batches.back().rows) {
    const auto next_end = std::ranges::upper_bound(job.ends, first);
    const std::size_t end = next_end == job.ends.end() ? job.rows : *next_end;
    const Place place =
        gpus == 0 ? Place::cores() : Place{static_cast<int>(plan.batches.size() % gpus)};
    plan.batches.push_back({first, std::min(batch_rows, end - first), place});
    plan.batch_rows = std::max(plan.batch_rows, plan.batches.back().rows);
  }
}

/// Whether batch `index` is among `chosen` of `count`. They are spread evenly, so that the GPU has
/// resident work to do while the others cross the link.
bool is_chosen(std::size_t index, std::size_t chosen, std::size_t count) {
  return (index + 1) * chosen / count > index * chosen / count;
}

/// Fills `room` with parts of the batches, and gives shadows that stay out a home on the host.
void choose_resident(std::vector<BatchPlan*>& batches, const Footprint& bytes,
                     std::size_t batch_rows, std::size_t room, bool rows_pinned,
                     std::size_t& spare_host_bytes) {
  // A shadow spares the link most of its rows, but only if kernels can read the rest in place.
  const bool shadows_first = rows_pinned && bytes.shadow < bytes.row;
  const std::size_t first_cost =
      batch_rows * (bytes.side + (shadows_first ? bytes.shadow : bytes.row));
  const std::size_t second_cost = batch_rows * (shadows_first ? bytes.row : bytes.shadow);
  const std::size_t count = batches.size();
  const std::size_t with_first = std::min(count, room / first_cost);
  const std::size_t with_second =
      with_first < count ? 0 : std::min(count, (room - count * first_cost) / second_cost);
  for (std::size_t index = 0; index < count; ++index) {
    BatchPlan& batch = *batches[index];
    batch.keeps_rows = is_chosen(index, shadows_first ? with_second : with_first, count);
    const std::size_t host_cost = batch_rows * bytes.packed;
    if (is_chosen(index, shadows_first ? with_first : with_second, count)) {
      batch.shadow = ShadowHome::gpu;
    } else if (bytes.packed > 0 && host_cost <= spare_host_bytes) {
      batch.shadow = ShadowHome::host;
      spare_host_bytes -= host_cost;
    }
  }
}

std::size_t cpu_batch_rows(const Job& job, std::size_t workers) {
  const std::size_t rows = job.rows;
  // Several tasks per core even out their speeds; each should outlast its own overhead.
  const std::size_t row_work = (job.model.clusters + 32) * (std::size_t{job.model.columns} + 4);
  const std::size_t least = 4'000'000 / row_work;
  const std::size_t most = std::max<std::size_t>(32 * mebibyte / job.row_bytes, 1);
  const std::size_t per_core = std::clamp<std::size_t>(rows / workers / (10 * least + 1024), 1, 8);
  return round_up<std::size_t>(std::min(std::max(ceil_div(rows, workers * per_core), least), most),
                               64);
}

/// The handles of a batch take about 80 KB of host memory.
void check_batch_count(const Job& job, std::size_t batch_rows) {
  constexpr std::size_t most_small_batches = 50'000;
  const std::size_t least = std::min(job.rows / most_small_batches, mebibyte / job.row_bytes);
  if (batch_rows == 0 || batch_rows >= least) return;
  throw InputError(
      fmt::format("batches of {} rows would be {} for one rank, and each takes about 80 KB; raise "
                  "--batch-rows to {} or more",
                  batch_rows, ceil_div(job.rows, batch_rows), least));
}

}  // namespace

Plan plan_batches(const Job& job, const Resources& resources, const Tuning& tuning) {
  Plan plan;
  if (job.rows == 0) return plan;
  check_batch_count(job, tuning.batch_rows);
  const auto asked_or = [&](std::size_t rows) {
    // A mapped file needs several batches within its window.
    const std::size_t at_once = 2 * std::max<std::size_t>(resources.cpu_workers, 2);
    if (tuning.mapped_window > 0) {
      rows =
          std::min(rows, std::max<std::size_t>(tuning.mapped_window / at_once / job.row_bytes, 1));
    }
    return tuning.batch_rows > 0 ? tuning.batch_rows : rows;
  };
  const std::size_t gpus = resources.gpus.size();
  if (gpus == 0) {
    cut(plan, job, asked_or(cpu_batch_rows(job, resources.cpu_workers)), 0);
    return plan;
  }

  Footprint bytes(job);
  if (tuning.keep_resident && resources.rows_pinned && 3 * bytes.shadow <= 2 * bytes.row) {
    bytes.packed = packed_tile_bytes(job.model.columns) / shadow_tile_rows;
  }
  const GpuResources smallest = std::ranges::min(resources.gpus, {}, &GpuResources::budget);
  const std::size_t room = smallest.budget - std::min(smallest.budget, job.model_bytes);
  const auto padded_rows = [&] { return round_up<std::size_t>(plan.batch_rows, shadow_tile_rows); };
  const auto per_gpu = [&] { return ceil_div(plan.batches.size(), gpus); };
  const auto in_flight = [&] {
    return std::min<std::size_t>(per_gpu(), plan.prefetch + std::size_t{1});
  };

  // Staging restarts with each batch. A single pass pins its labels while its first batches cross.
  std::size_t least_batches = tuning.keep_resident ? 128 : 64;
  if (!resources.rows_pinned) least_batches = 16;
  const auto fits = [&](Passing passing) {
    // Only shadows are so quick to cross that a third buffer pays.
    plan.prefetch = tuning.prefetch.value_or(passing == Passing::everything ? 2 : 1);
    cut(plan, job,
        asked_or(passing == Passing::nothing
                     ? resident_batch_rows(job, resources)
                     : passing_batch_rows(job, bytes, smallest, room, passing,
                                          plan.prefetch + std::size_t{1}, least_batches)),
        gpus);
    return padded_rows() *
               (per_gpu() * bytes.kept(passing) + bytes.working(passing, in_flight())) <=
           room;
  };

  if (tuning.keep_resident && fits(Passing::nothing)) {
    for (BatchPlan& batch : plan.batches) {
      batch.keeps_rows = true;
      batch.shadow = ShadowHome::gpu;
    }
    return plan;
  }
  const bool shadows_stay = tuning.keep_resident && resources.rows_pinned &&
                            bytes.shadow < bytes.row && fits(Passing::rows);
  const bool enough = shadows_stay || fits(Passing::everything);
  const std::size_t working =
      padded_rows() *
      bytes.working(shadows_stay ? Passing::rows : Passing::everything, in_flight());
  if (!enough) {
    throw InputError(fmt::format(
        "the GPU has {} bytes for this job, which needs {}: {} for the model and {} for {} batches "
        "of {} rows in flight; raise --gpu-memory, or lower --batch-rows or --prefetch",
        smallest.budget, job.model_bytes + working, job.model_bytes, working, in_flight(),
        plan.batch_rows));
  }
  if (!tuning.keep_resident) return plan;
  std::size_t spare_host_bytes = resources.spare_host_bytes;
  for (std::size_t gpu = 0; gpu < std::min(gpus, plan.batches.size()); ++gpu) {
    std::vector<BatchPlan*> own;
    for (std::size_t index = gpu; index < plan.batches.size(); index += gpus) {
      own.push_back(&plan.batches[index]);
    }
    choose_resident(own, bytes, padded_rows(),
                    resources.gpus[gpu].budget - job.model_bytes - working, resources.rows_pinned,
                    spare_host_bytes);
  }
  return plan;
}

}  // namespace starmeans::kmeans
