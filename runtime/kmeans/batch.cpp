#include "runtime/kmeans/batch.hpp"

#include "codelets/kmeans/pack.hpp"

namespace starmeans::kmeans {
namespace {

template <class T>
Data<T> part_of(std::span<T> all, const BatchPlan& batch) {
  return all.empty() ? Data<T>() : Data<T>(all.subspan(batch.first_row, batch.rows));
}

}  // namespace

Batch::Batch(const BatchPlan& plan, std::size_t index, std::size_t full_rows, RowArrays& arrays)
    : BatchPlan(plan),
      full_rows_(full_rows),
      is_only_batch_(rows == arrays.values.rows),
      host_bytes_(static_cast<const std::byte*>(arrays.values.slice(first_row, rows).data),
                  rows * arrays.values.row_bytes()),
      index(index),
      shape{arrays.values.dtype, static_cast<std::uint32_t>(rows),
            static_cast<std::uint32_t>(arrays.values.columns)},
      values(host_bytes_),
      weights(part_of(arrays.weights, plan)),
      divisors(part_of(arrays.divisors.array.span(), plan)),
      nearest(part_of(arrays.nearest.span(), plan)),
      magnitudes(std::span(&magnitudes_home_, 1)),
      inertia(std::span(&inertia_home_, 1)) {
  keep_or_share(values, keeps_rows, full_rows * arrays.values.row_bytes());
  keep_or_share(weights, is_resident(), full_rows);
  keep_or_share(divisors, is_resident(), full_rows);
  attach_outputs(arrays);
  if (!place.is_gpu()) return;
  if (shadow == ShadowHome::host) {
    shadow_home.array = HostArray<std::byte>(packed_bytes(shape.count, shape.columns));
    shadow_tiles = Data<std::byte>(shadow_home.array.span());
  } else if (shadow == ShadowHome::gpu) {
    shadow_tiles = Data<std::byte>::temporary(shadow_bytes(shape.count, shape.columns));
  }
  keep_or_share(shadow_tiles, shadow == ShadowHome::gpu,
                packed_bytes(static_cast<std::uint32_t>(full_rows_), shape.columns));
}

/// Passing arrays are all of one size, so that each takes over the buffer of an earlier one.
void Batch::keep_or_share(Handle& data, bool keep, std::size_t full_count) const {
  if (!place.is_gpu()) return;
  if (keep) data.keep_on(place.gpu);
  if (!keep && !is_only_batch_) data.share_buffers(full_count);
}

void Batch::attach_outputs(RowArrays& arrays) {
  labels = part_of(arrays.labels.array.span(), *this);
  distances = part_of(arrays.distances.array.span(), *this);
  keep_or_share(labels, is_resident(), full_rows_);
  keep_or_share(distances, false, full_rows_);
}

void Batch::release() {
  if (!keeps_rows) values.discard();
  distances.send_home();
  magnitudes.send_home();
  inertia.send_home();
  if (shadow != ShadowHome::gpu) {
    shadow_is_home ? shadow_tiles.discard() : shadow_tiles.send_home();
    shadow_is_home = has_shadow;
  }
  if (is_resident()) return;
  labels.send_home();
  divisors.send_home();
  weights.discard();
}

}  // namespace starmeans::kmeans
