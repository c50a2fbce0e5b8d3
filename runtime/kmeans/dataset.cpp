#include "runtime/kmeans/dataset.hpp"

#include <algorithm>

#include "codelets/kmeans/round.hpp"
#include "runtime/core/inventory.hpp"
#include "runtime/kmeans/cluster_sums.hpp"

namespace starmeans::kmeans {
namespace {

/// Below this, pinning takes longer than the copy that it speeds up.
constexpr std::size_t least_pinned_bytes = std::size_t{1} << 20;

Pin pin_input(std::span<const std::byte> bytes) {
  return bytes.size() >= least_pinned_bytes ? Pin(bytes) : Pin();
}

/// Pins all of the rows, or none.
std::vector<Pin> pin_rows(const JoinedRows& rows) {
  std::vector<Pin> pins;
  if (rows.bytes() < least_pinned_bytes) return pins;
  for (const std::span<const std::byte> range : rows.memory()) {
    if (!pins.emplace_back(range).holds()) return {};
  }
  return pins;
}

std::size_t model_bytes(const SumFormat& format, bool fitting, const Runtime& runtime) {
  const ModelShape model{format.clusters, format.columns};
  const std::size_t one =
      (model.values() + model.clusters + model.columns) * sizeof(double) + gpu_table_bytes(model);
  return fitting ? 2 * one + ClusterSums::gpu_bytes(format, runtime) : one;
}

}  // namespace

Dataset::Dataset(const Shard& shard, const Tuning& tuning, std::size_t clusters,
                 std::span<const double> centroids, bool fitting)
    : shard_(shard),
      tuning_(tuning),
      sample_(take_sample(shard.rows(), shard.metric(), centroids)),
      fitting_(fitting),
      centre_(std::span<const double>(sample_.centre)) {
  struct Seen {
    Magnitudes magnitudes;
    std::size_t rows;
  };
  Seen all{};
  for (const Seen& seen : shard.ranks().gather(Seen{sample_.magnitudes, sample_.rows})) {
    all.magnitudes.merge(seen.magnitudes);
    all.rows += seen.rows;
  }
  const double sampling = static_cast<double>(shard.all_rows()) /
                          static_cast<double>(std::max<std::size_t>(all.rows, 1));
  sum_range_ = {BitRange::guess(all.magnitudes, sampling, shard.value_type()), shard.weight_range(),
                shard.all_rows()};

  shard.ranks().together([&] {
    const JoinedRows& rows = shard.rows();
    const bool cosine = shard.metric() == Metric::cosine;
    weights_pin_ = pin_input(std::as_bytes(shard.weights()));
    arrays_.values = rows;
    arrays_.weights = shard.weights();
    arrays_.divisors.array = HostArray<double>(cosine ? rows.rows : 0);
    arrays_.labels.array = HostArray<std::int32_t>(rows.rows);
    arrays_.distances.array = HostArray<double>(rows.rows);
    arrays_.nearest = HostArray<std::int32_t>(rows.rows);

    plan(sum_range_.format(
        {static_cast<std::uint32_t>(clusters), static_cast<std::uint32_t>(rows.columns)}));
  });
}

void Dataset::plan(const SumFormat& format) {
  const JoinedRows& rows = shard_.rows();
  feeder_.reset();
  planned_model_bytes_ = model_bytes(format, fitting_, shard_.runtime());
  const std::size_t side_bytes = sizeof(std::int32_t) +
                                 (arrays_.divisors.array.empty() ? 0 : sizeof(double)) +
                                 (arrays_.weights.empty() ? 0 : sizeof(double));
  const Job job{rows.rows,
                rows.row_bytes(),
                side_bytes,
                {format.clusters, format.columns},
                planned_model_bytes_,
                rows.ends()};
  const auto is_staged = [&](auto range) { return Staging::pays_for(shard_.runtime(), range); };
  const bool may_pin = tuning_.mapped_window == 0;
  staging_.reset();
  Plan plan;
  if (std::ranges::any_of(rows.memory(), is_staged)) {
    // Only rows that are used from the host again and again are worth pinning.
    plan = plan_batches(job, resources(may_pin && fitting_), tuning_);
    if (!may_pin || !fitting_ || std::ranges::all_of(plan.batches, &BatchPlan::keeps_rows)) {
      if (!staging_.emplace(shard_.runtime(), rows.bytes()).holds()) staging_.reset();
    }
  }
  if (!staging_) {
    if (may_pin && row_pins_.empty()) row_pins_ = pin_rows(rows);
    plan = plan_batches(job, resources(!row_pins_.empty()), tuning_);
  }
  RowMemory memory = row_pins_.empty() ? RowMemory::pageable : RowMemory::pinned;
  if (staging_) memory = RowMemory::staged;
  feeder_ = std::make_unique<Feeder>(shard_.runtime(), job, plan, tuning_, memory, arrays_);
}

void Dataset::make_room_for(const SumFormat& format) {
  if (model_bytes(format, true, shard_.runtime()) <= planned_model_bytes_) return;
  if (places().front().is_gpu()) plan(format);
}

Resources Dataset::resources(bool rows_pinned) const {
  const Runtime& runtime = shard_.runtime();
  Resources resources;
  resources.cpu_workers = static_cast<std::size_t>(runtime.cpu_workers());
  resources.rows_pinned = rows_pinned;
  for (int gpu = 0; gpu < runtime.gpus(); ++gpu) {
    const std::size_t free = gpu_budget(runtime, gpu);
    resources.gpus.push_back({tuning_.gpu_memory > 0 ? std::min(free, tuning_.gpu_memory) : free,
                              static_cast<std::size_t>(runtime.gpu(gpu).multiprocessors)});
  }
  // A shadow on the host pays only if it is read again, and must leave room for the outputs.
  if (fitting_ && resources.rows_pinned) {
    const std::size_t free = host_budget(runtime.ranks()) / 5 * 4;
    resources.spare_host_bytes =
        std::min(free - std::min(free, 16 * shard_.rows().rows), shard_.rows().bytes() / 2);
  }
  return resources;
}

Screen Dataset::screen(std::uint32_t clusters) const {
  return {clusters, sample_.frame, tuning_.gpu_route == GpuRoute::general};
}

void Dataset::for_each_batch(Needs needs, const std::function<void(Visit&)>& add_steps) {
  feeder_->run_pass(needs, [&](Visit& visit) {
    Batch& batch = visit.batch;
    if (visit.must_inspect && !batch.divisors.empty()) {
      visit.task.add<FindDivisors>(batch.shape, batch.values, batch.divisors);
    }
    if (visit.must_inspect) {
      visit.task.add<Inspect>(batch.shape, batch.values, batch.divisors, batch.magnitudes);
    }
    if (visit.must_round) {
      visit.task.add<RoundRows>(batch.shape, batch.values, batch.divisors, sample_.frame, centre_,
                                visit.shadow);
    }
    add_steps(visit);
  });
}

void Dataset::check_rows() {
  if (checked_) return;
  for (Batch& batch : batches()) batch.magnitudes.start_home();
  for (Batch& batch : batches()) batch.magnitudes.send_home();
  shard_.runtime().check();
  Magnitudes found;
  shard_.ranks().together([&] {
    for (Batch& batch : batches()) {
      if (!batch.magnitudes.read()[0].in_range())
        shard_.reject_bad_row(batch.first_row, batch.rows);
      found.merge(batch.magnitudes.read()[0]);
    }
  });
  for (const Magnitudes& other : shard_.ranks().gather(found)) found.merge(other);
  sum_range_.values = BitRange::of(found, shard_.value_type());
  // Only values with bits this low can differ by less than 1e-100.
  if (fitting_ && sum_range_.values.low < -332) shard_.reject_tiny_range();
  checked_ = true;
}

double Dataset::inertia() {
  for (Batch& batch : batches()) batch.inertia.start_home();
  ExactSum own;
  for (Batch& batch : batches()) own.merge(batch.inertia.read()[0]);
  shard_.runtime().check();
  ExactSum all;
  for (const ExactSum& other : shard_.ranks().gather(own)) all.merge(other);
  return all.value();
}

std::span<const std::int32_t> Dataset::labels() {
  for (Batch& batch : batches()) batch.labels.start_home();
  for (Batch& batch : batches()) batch.labels.wait_home();
  return arrays_.labels.array.span();
}

std::span<const double> Dataset::distances() {
  feeder_->release_all();
  for (Batch& batch : batches()) batch.distances.wait_home();
  return arrays_.distances.array.span();
}

Labelling Dataset::take_labelling(std::size_t clusters, bool with_distances) {
  for (Batch& batch : batches()) batch.labels.start_home();
  Labelling labelling;
  labelling.inertia = inertia();
  feeder_->release_all();
  for (Batch& batch : batches()) {
    batch.labels.send_home();
    batch.distances.send_home();
  }
  shard_.ranks().together([&] {
    labelling.labels = arrays_.labels.take();
    if (with_distances) labelling.distances = arrays_.distances.take();
  });
  for (Batch& batch : batches()) batch.attach_outputs(arrays_);
  labelling.cluster_sizes = shard_.count_labels(labelling.labels.span(), clusters);
  return labelling;
}

}  // namespace starmeans::kmeans
