#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "codelets/kmeans/assign.hpp"
#include "runtime/core/staging.hpp"
#include "runtime/kmeans/feeder.hpp"
#include "runtime/kmeans/sample.hpp"
#include "runtime/kmeans/shard.hpp"

namespace starmeans::kmeans {

/// A rank's rows as batches, what is known of their values, and what passes have found for them.
class Dataset {
 public:
  /// Collective. Plans for up to `clusters` centroids, near `centroids` if any are given; with
  /// `fitting`, also for their sums.
  Dataset(const Shard& shard, const Tuning& tuning, std::size_t clusters,
          std::span<const double> centroids, bool fitting);

  [[nodiscard]] const Shard& shard() const { return shard_; }
  [[nodiscard]] std::size_t batch_count() const { return feeder_->batches().size(); }

  /// Where batches may run. The first also updates the model.
  [[nodiscard]] const std::vector<Place>& places() const { return feeder_->places(); }

  [[nodiscard]] Screen screen(std::uint32_t clusters) const;
  [[nodiscard]] Data<const double>& centre() { return centre_; }

  /// Submits a task for each batch, to which `add_steps` adds the work. The task first inspects
  /// and rounds the batch, where that is due.
  void for_each_batch(Needs needs, const std::function<void(Visit&)>& add_steps);

  bool visit_first(const std::function<void(Visit&)>& add_steps) {
    return feeder_->visit_first(add_steps);
  }
  [[nodiscard]] bool measures_apart() const { return feeder_->measures_apart(); }

  /// Collective, after a first pass. Throws if a row is out of range.
  void check_rows();

  /// A guess until `check_rows` has run.
  [[nodiscard]] const SumRange& sum_range() const { return sum_range_; }

  /// Plans anew if sums of this format need more GPU memory than was set aside. That empties the
  /// GPUs and may change the places, so no Model may exist.
  void make_room_for(const SumFormat& format);

  /// Collective. The inertia that the last measuring pass found.
  [[nodiscard]] double inertia();

  // What the passes so far have written, on the host.
  [[nodiscard]] std::span<const std::int32_t> labels();
  [[nodiscard]] std::span<const double> distances();

  /// Collective. Hands over the outcome of the last measuring pass.
  Labelling take_labelling(std::size_t clusters, bool with_distances);

 private:
  void plan(const SumFormat& format);
  [[nodiscard]] Resources resources(bool rows_pinned) const;
  [[nodiscard]] std::deque<Batch>& batches() { return feeder_->batches(); }

  const Shard& shard_;
  Tuning tuning_;
  Sample sample_;
  SumRange sum_range_;
  std::size_t planned_model_bytes_ = 0;
  bool fitting_;
  bool checked_ = false;

  // Homes come before the handles that use them.
  std::vector<Pin> row_pins_;  ///< All of them hold, or there are none.
  Pin weights_pin_;
  std::optional<Staging> staging_;
  RowArrays arrays_;
  Data<const double> centre_;
  std::unique_ptr<Feeder> feeder_;
};

}  // namespace starmeans::kmeans
