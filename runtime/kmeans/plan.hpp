#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "codelets/kmeans/tiles.hpp"
#include "runtime/core/task.hpp"
#include "runtime/kmeans/kmeans.hpp"

namespace starmeans::kmeans {

/// What one rank has to work on.
struct Job {
  std::size_t rows = 0;
  std::size_t row_bytes = 0;
  std::size_t side_bytes = 0;  ///< Per row: its label, weight and divisor.
  ModelShape model;
  std::size_t model_bytes = 0;          ///< On each GPU, whatever the batches.
  std::span<const std::size_t> ends{};  ///< Rows before which a batch must end, in rising order.
};

struct GpuResources {
  std::size_t budget = 0;
  std::size_t multiprocessors = 0;
};

/// What one rank has to work with.
struct Resources {
  std::size_t cpu_workers = 0;
  std::vector<GpuResources> gpus;
  bool rows_pinned = false;
  std::size_t spare_host_bytes = 0;
};

enum class ShadowHome : std::uint8_t {
  none,  ///< Made anew from the rows in each pass.
  host,
  gpu,
};

struct BatchPlan {
  std::size_t first_row = 0;
  std::size_t rows = 0;
  Place place;
  bool keeps_rows = false;  ///< On its GPU.
  ShadowHome shadow = ShadowHome::none;

  [[nodiscard]] bool is_resident() const { return keeps_rows || shadow == ShadowHome::gpu; }
};

struct Plan {
  std::vector<BatchPlan> batches;
  std::size_t batch_rows = 0;  ///< Of all that do not end a shard.
  unsigned prefetch = 0;
};

/// Cuts a rank's rows into batches, and decides what stays on each GPU. Throws InputError if a
/// GPU's budget cannot hold the model and the batches in flight.
Plan plan_batches(const Job& job, const Resources& resources, const Tuning& tuning);

}  // namespace starmeans::kmeans
