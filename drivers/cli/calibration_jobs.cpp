#include "drivers/cli/calibration_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "runtime/core/error.hpp"
#include "runtime/core/inventory.hpp"
#include "runtime/kmeans/random.hpp"

namespace starmeans::cli {
namespace {

/// Rows that the weakest rank takes about `seconds` to label, at a cautious speed.
std::size_t rows_within(const Runtime& runtime, const JobShape& shape, double seconds) {
  const auto columns = static_cast<double>(shape.columns);
  const auto clusters = static_cast<double>(shape.clusters);
  const double row_seconds = runtime.gpus() > 0
                                 ? (columns + 32) * (clusters + 1000) / 2e14 / runtime.gpus()
                                 : (columns + 16) * (clusters + 64) / 2e10 / runtime.cpu_workers();
  const std::size_t memory = std::min(host_budget(runtime.ranks()) / 4, std::size_t{8} << 30);
  const std::size_t most = memory / (shape.columns * size_of(shape.dtype) + 32);
  // Free memory varies, and the same job should give the same footprints.
  const std::size_t rows =
      std::min(static_cast<std::size_t>(seconds / row_seconds), std::bit_floor(most));
  return std::ranges::min(runtime.ranks().gather(rows));
}

/// From a number between -1 and 1.
template <class T>
T element_from(float value) {
  const auto bits = bits_as<std::uint32_t>(value + 3);
  if constexpr (std::is_same_v<T, Float16>) {
    return {static_cast<std::uint16_t>((bits >> 13) - (112U << 10))};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {static_cast<std::uint16_t>(bits >> 16)};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(value * 127 + (std::is_signed_v<T> ? 0 : 128));
  } else {
    return value;
  }
}

float uniform(const kmeans::Random& random, std::size_t column) {
  return static_cast<float>(static_cast<std::int32_t>(random.bits(column))) * 0x1p-31F;
}

HostArray<std::byte> make_rows(Runtime& runtime, const JobShape& shape, unsigned seed) {
  HostArray<std::byte> bytes(shape.rows * shape.columns * size_of(shape.dtype));
  const kmeans::Random centres(seed);
  const kmeans::Random noise = kmeans::Random(~seed).split(runtime.ranks().rank());
  const std::size_t piece = (1 << 18) / shape.columns + 1;
  runtime.parallel_for(ceil_div(shape.rows, piece), [&](std::size_t part) {
    with_element_type(shape.dtype, [&]<class T>(std::type_identity<T>) {
      for (std::size_t row = part * piece; row < std::min(shape.rows, (part + 1) * piece); ++row) {
        const kmeans::Random own = noise.split(row);
        const kmeans::Random centre = centres.split(noise.bits(row) % (4 * shape.clusters));
        T* const values = reinterpret_cast<T*>(bytes.data()) + row * shape.columns;
        for (std::size_t column = 0; column < shape.columns; ++column) {
          values[column] = element_from<T>((uniform(centre, column) + uniform(own, column)) / 2);
        }
      }
    });
  });
  return bytes;
}

}  // namespace

std::vector<JobShape> typical_shapes(const Runtime& runtime, double scale) {
  const bool with_gpus = std::ranges::min(runtime.ranks().gather(runtime.gpus())) > 0;
  std::vector<JobShape> shapes;
  for (const std::size_t columns : {4, 32, 128, 768}) {
    for (const std::size_t clusters : {8, 128, with_gpus ? 4096 : 1024}) {
      shapes.push_back({0, columns, clusters});
    }
  }
  shapes.push_back({0, 64, 32, Dtype::float64});
  shapes.push_back({0, 384, 256, Dtype::float32, kmeans::Metric::cosine});
  shapes.push_back({0, 16, 64, Dtype::float32, kmeans::Metric::cosine});
  for (const std::size_t columns : {128, 256}) {
    if (with_gpus) shapes.push_back({.columns = columns, .clusters = 64, .outgrows_gpu = true});
  }
  for (JobShape& shape : shapes) {
    const std::size_t rows = std::min(rows_within(runtime, shape, with_gpus ? 0.002 : 0.06),
                                      (std::size_t{1} << 26) / (shape.columns + 12));
    shape.clusters = static_cast<std::size_t>(static_cast<double>(shape.clusters) / scale);
    shape.rows =
        std::max(static_cast<std::size_t>(static_cast<double>(rows) * scale), 2 * shape.clusters);
    // Seeding runs the same operations, and would take most of the time.
    shape.init = kmeans::Init::random;
  }
  return shapes;
}

JobShape affordable(const Runtime& runtime, JobShape shape) {
  const auto ranks = static_cast<std::size_t>(runtime.ranks().size());
  const std::size_t most = rows_within(runtime, shape, 1);
  if (most * ranks < shape.clusters) {
    throw InputError(fmt::format(
        "{} clusters of {} columns are too many to calibrate here in two minutes; run the job "
        "itself with STARPU_CALIBRATE=1",
        shape.clusters, shape.columns));
  }
  shape.rows = std::min(shape.rows, most);
  return shape;
}

void run_job(Runtime& runtime, const JobShape& shape, unsigned seed) {
  HostArray<std::byte> rows;
  runtime.ranks().together([&] { rows = make_rows(runtime, shape, seed); });
  kmeans::FitParameters parameters;
  parameters.n_clusters = shape.clusters;
  parameters.init = shape.init;
  parameters.seed = seed;
  parameters.max_iter = 6;
  parameters.tol = 0;
  parameters.metric = shape.metric;
  if (shape.outgrows_gpu) {
    const std::size_t each = rows.size() / static_cast<std::size_t>(runtime.gpus());
    parameters.tuning.gpu_memory = std::max(each * 3 / 10, std::size_t{16} << 20);
  }
  kmeans::fit(runtime, {rows.data(), shape.dtype, shape.rows, shape.columns}, parameters);
}

}  // namespace starmeans::cli
