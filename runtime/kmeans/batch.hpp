#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "codelets/exact_sum.hpp"
#include "codelets/kmeans/inspect.hpp"
#include "codelets/kmeans/rows.hpp"
#include "runtime/core/data.hpp"
#include "runtime/core/gpu_memory.hpp"
#include "runtime/kmeans/joined_rows.hpp"
#include "runtime/kmeans/plan.hpp"

namespace starmeans::kmeans {

/// The homes of what is kept about each of a rank's rows. Pages that nothing writes cost nothing.
struct RowArrays {
  JoinedRows values;
  std::span<const double> weights;
  PinnedArray<double> divisors;
  PinnedArray<std::int32_t> labels;
  PinnedArray<double> distances;
  HostArray<std::int32_t> nearest;
};

/// Consecutive rows that one task works on, as data handles.
class Batch : public BatchPlan {
 public:
  /// `full_rows` is the size of the other batches, whose GPU buffers this one may take over.
  Batch(const BatchPlan& plan, std::size_t index, std::size_t full_rows, RowArrays& arrays);

  /// Points the labels and distances at their present homes.
  void attach_outputs(RowArrays& arrays);

  /// Waits for the batch's tasks, and frees what it does not keep.
  void release();

  [[nodiscard]] std::span<const std::byte> host_bytes() const { return host_bytes_; }

 private:
  void keep_or_share(Handle& data, bool keep, std::size_t full_count) const;

  // Homes come before the handles that use them.
  std::size_t full_rows_;
  bool is_only_batch_;
  std::span<const std::byte> host_bytes_;
  Magnitudes magnitudes_home_;
  ExactSum inertia_home_;

 public:
  std::size_t index;
  RowShape shape;
  bool has_shadow = false;
  bool shadow_is_home = false;
  PinnedArray<std::byte> shadow_home;

  Data<const std::byte> values;
  Data<const double> weights;
  Data<double> divisors;
  Data<std::byte> shadow_tiles;  ///< Packed if their home is the host; empty if they have none.
  Data<std::int32_t> labels;
  Data<std::int32_t> nearest;  ///< Between Assign and Accumulate, when cores run them.
  Data<double> distances;
  Data<Magnitudes> magnitudes;
  Data<ExactSum> inertia;
};

}  // namespace starmeans::kmeans
