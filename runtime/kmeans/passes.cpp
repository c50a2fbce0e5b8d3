#include "runtime/kmeans/passes.hpp"

#include <algorithm>
#include <array>

#include "codelets/collective/words.hpp"
#include "codelets/kmeans/accumulate.hpp"
#include "codelets/kmeans/measure.hpp"
#include "codelets/kmeans/round.hpp"
#include "runtime/core/failure.hpp"

namespace starmeans::kmeans {
namespace {

Needs needs_of(std::size_t clusters, Measuring measuring) {
  return {.clusters = clusters,
          .every_row = measuring != Measuring::nothing,
          .distances = measuring == Measuring::distances};
}

void add_assign(Visit& visit, Dataset& dataset, Model& model, Data<std::int32_t>& nearest) {
  Batch& batch = visit.batch;
  Data<std::int32_t> no_labels;
  visit.task.add<Assign>(batch.shape, batch.values, batch.divisors, visit.shadow,
                         dataset.screen(model.shape().clusters), dataset.centre(),
                         model.centroids(), model.table(visit.place), nearest, visit.scratch,
                         visit.gathered.empty() ? no_labels : batch.labels, visit.gathered);
}

void add_accumulate(Visit& visit, ClusterSums& sums) {
  Batch& batch = visit.batch;
  const auto add = [&](auto& rows) {
    visit.task.add<Accumulate>(batch.shape, rows, batch.divisors, batch.weights, visit.nearest,
                               batch.labels, sums.format(), sums.part_for(visit));
  };
  visit.gathered.empty() ? add(batch.values) : add(visit.gathered);
}

void add_measure(Visit& visit, Data<std::int32_t>& labels, Data<double>& centroids,
                 Measuring measuring) {
  if (measuring == Measuring::nothing) return;
  Batch& batch = visit.batch;
  Data<double> nowhere;
  visit.task.add<Measure>(batch.shape, batch.values, batch.divisors, batch.weights, labels,
                          centroids, measuring == Measuring::distances ? batch.distances : nowhere,
                          batch.inertia);
}

}  // namespace

Model::Model(Dataset& dataset, ModelShape shape)
    : dataset_(dataset), shape_(shape), centroids_(Data<double>::owned(shape.values())) {
  for (const Place place : dataset.places()) {
    tables_.push_back(place.is_gpu() ? Data<std::byte>::temporary(gpu_table_bytes(shape))
                                     : Data<std::byte>::owned(CpuTable(shape).bytes()));
    tables_.back().keep_on(place.gpu);
  }
  centroids_.keep_on(dataset.places().front().gpu);
}

Model::Model(Dataset& dataset, std::span<const double> centroids)
    : Model(dataset, {static_cast<std::uint32_t>(centroids.size() / dataset.shard().columns()),
                      static_cast<std::uint32_t>(dataset.shard().columns())}) {
  std::ranges::copy(centroids, centroids_.modify().begin());
  round(Task(dataset.places().front()));
}

Data<std::byte>& Model::table(Place place) {
  return tables_[std::ranges::find(dataset_.places(), place) - dataset_.places().begin()];
}

void Model::round(Task task) {
  for (const Place place : dataset_.places()) {
    if (place != dataset_.places().front()) task = Task(place);
    task.add<RoundCentroids>(shape_, centroids_, dataset_.screen(shape_.clusters).frame,
                             dataset_.centre(), table(place))
        .submit();
  }
}

void label(Dataset& dataset, Model& model, Measuring measuring) {
  dataset.for_each_batch(needs_of(model.shape().clusters, measuring), [&](Visit& visit) {
    add_assign(visit, dataset, model, visit.batch.labels);
    add_measure(visit, visit.batch.labels, model.centroids(), measuring);
  });
  dataset.check_rows();
}

void measure(Dataset& dataset, Data<double>& centroids, Measuring measuring) {
  dataset.for_each_batch(needs_of(0, measuring), [&](Visit& visit) {
    add_measure(visit, visit.batch.labels, centroids, measuring);
  });
}

Iteration::Iteration(Dataset& dataset, std::span<const double> start)
    : dataset_(dataset), pending_summary_(Data<UpdateSummary>::owned(1)) {
  restart(start);
}

void Iteration::restart(std::span<const double> centroids) {
  dataset_.shard().ranks().together([&] {
    sums_.reset();
    model_.reset();
    next_.reset();
    const auto columns = static_cast<std::uint32_t>(dataset_.shard().columns());
    const ModelShape shape{static_cast<std::uint32_t>(centroids.size() / columns), columns};
    const SumFormat format = dataset_.sum_range().format(shape);
    dataset_.make_room_for(format);
    model_ = std::make_unique<Model>(dataset_, centroids);
    next_ = std::make_unique<Model>(dataset_, shape);
    sums_ = std::make_unique<ClusterSums>(dataset_, format);
    weights_ = Data<double>::owned(shape.clusters);
    weights_.keep_on(dataset_.places().front().gpu);
  });
}

void Iteration::submit_pass(Measuring measuring, bool first) {
  Needs needs = needs_of(model_->shape().clusters, measuring);
  needs.every_row |= first;
  // On a single GPU the update follows the last batch anyway, and can spare itself a task.
  const bool one_gpu = dataset_.places().size() == 1 && dataset_.places().front().is_gpu();
  // Each iteration moves fewer rows than the last.
  const auto rows = static_cast<double>(dataset_.shard().all_rows());
  const double moving = first ? 1 : std::min(0.7 * static_cast<double>(rows_moved()) / rows, 0.2);
  bool updated = false;
  const auto update = [&](Task& task) {
    if (!std::exchange(updated, true)) submit_update(task);
  };
  const auto add_steps = [&](Visit& visit) {
    if (visit.batch.index > 0 || !first_batch_assigned_) {
      add_assign(visit, dataset_, *model_, visit.nearest);
    }
    add_measure(visit, visit.nearest, model_->centroids(), measuring);
    // Cores share their sums, and should not hold them while they assign.
    if (!visit.place.is_gpu()) visit.task.submit();
    static_assert(no_label == -1);
    if (first) visit.task.add<Fill<std::int32_t>>(visit.batch.labels, 0xff);
    add_accumulate(visit, *sums_);
    visit.task.expect_share(moving);
    if (one_gpu && visit.batch.index + 1 == dataset_.batch_count()) update(visit.task);
  };
  Task last(dataset_.places().front());
  try {
    dataset_.for_each_batch(needs, add_steps);
  } catch (...) {
    // The other ranks wait for this one's sums before they can learn of its failure.
    if (dataset_.shard().ranks().size() == 1) throw;
    fail_as_task(std::current_exception());
    update(last);
    throw;
  }
  update(last);
}

void Iteration::submit_update(Task& task) {
  dataset_.shard().ranks().without_fail([&] { sums_->reduce(task); });
  task.add<Update>(sums_->format(), sums_->total(), dataset_.shard().metric() == Metric::cosine,
                   model_->centroids(), next_->centroids(), weights_, pending_summary_);
  next_->round(std::exchange(task, Task(dataset_.places().front())));
}

void Iteration::run(Measuring measuring, bool runs_again) {
  const bool first = !std::exchange(has_run_, true);
  submit_pass(measuring, first);
  dataset_.check_rows();
  if (first && !dataset_.sum_range().fits(sums_->format())) {
    // The sample missed the extremes of the values; now they are known.
    const std::span<const double> start = model_->centroids().read();
    restart(std::vector(start.begin(), start.end()));
    submit_pass(measuring, true);
  }
  first_batch_assigned_ = runs_again && dataset_.visit_first([&](Visit& visit) {
    add_assign(visit, dataset_, *next_, visit.nearest);
  });
  previous_summary_ = std::exchange(summary_, pending_summary_.read()[0]);
  dataset_.shard().runtime().check();
}

void Iteration::place(std::span<const std::size_t> clusters, std::span<const double> centroids) {
  const std::size_t columns = dataset_.shard().columns();
  first_batch_assigned_ = false;
  const std::span<double> next = next_->centroids().modify();
  for (std::size_t index = 0; index < clusters.size(); ++index) {
    std::copy_n(&centroids[index * columns], columns, &next[clusters[index] * columns]);
  }
  next_->round(Task(dataset_.places().front()));
}

double Iteration::weight_moved() const {
  const SumFormat& format = sums_->format();
  std::array<std::uint64_t, max_limbs> moved{};
  std::ranges::transform(summary_.arrived_weight, previous_summary_.arrived_weight, moved.begin(),
                         std::minus{});
  return rounded({moved.data(), 1, format.limbs, format.limb_bits, format.weight_low});
}

double Iteration::total_inertia() {
  SumFormat whole = sums_->format();
  const std::size_t clusters = std::exchange(whole.clusters, 1);
  auto sums = Data<std::uint64_t>::temporary(whole.words());
  auto mean = Data<double>::temporary(whole.columns);
  auto weight = Data<double>::owned(1);
  auto summary = Data<UpdateSummary>::temporary(1);
  Task(dataset_.places().front())
      .add<Fill<std::uint64_t>>(sums, 0)
      .add<AddWords>(WordRange{.count = whole.words(), .addends = clusters}, sums_->total(), sums)
      .add<Update>(whole, sums, false, model_->centroids(), mean, weight, summary)
      .submit();
  Data<std::int32_t> no_labels;
  dataset_.for_each_batch(needs_of(0, Measuring::inertia), [&](Visit& visit) {
    add_measure(visit, no_labels, mean, Measuring::inertia);
  });
  return dataset_.inertia();
}

}  // namespace starmeans::kmeans
