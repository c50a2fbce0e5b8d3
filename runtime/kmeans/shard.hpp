#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/kmeans/bit_range.hpp"
#include "runtime/kmeans/joined_rows.hpp"
#include "runtime/kmeans/kmeans.hpp"

namespace starmeans::kmeans {

/// This rank's rows and weights in host memory, and their place among those of all ranks.
class Shard {
 public:
  /// Collective. Checks that the ranks' rows are of one kind, and the weights.
  Shard(Runtime& runtime, const JoinedRows& rows, std::optional<std::span<const double>> weights,
        Metric metric, RowNamer name_row, bool is_mapped = false);

  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] const Ranks& ranks() const { return runtime_.ranks(); }
  [[nodiscard]] const JoinedRows& rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return rows_.columns; }
  [[nodiscard]] Metric metric() const { return metric_; }
  [[nodiscard]] std::span<const double> weights() const { return weights_; }
  [[nodiscard]] double weight(std::size_t row) const {
    return weights_.empty() ? 1 : weights_[row];
  }

  /// The number, over all ranks, of this rank's first row.
  [[nodiscard]] std::uint64_t first_row() const { return first_row_; }

  // Over all ranks.
  [[nodiscard]] std::uint64_t all_rows() const { return all_rows_; }
  [[nodiscard]] std::uint64_t rows_with_weight() const { return rows_with_weight_; }
  [[nodiscard]] double total_weight() const { return total_weight_; }
  [[nodiscard]] std::optional<BitRange> weight_range() const { return weight_range_; }

  /// The type whose range the values have once the metric is applied.
  [[nodiscard]] Dtype value_type() const {
    return metric_ == Metric::cosine ? Dtype::float64 : rows_.dtype;
  }

  /// One of this rank's rows as the contract sees it.
  void copy_row(std::size_t row, double* out) const;

  /// Collective. The rows with these numbers over all ranks, in the order given.
  [[nodiscard]] std::vector<double> fetch(std::span<const std::uint64_t> numbers) const;

  /// Collective. How many rows of all ranks have each label.
  [[nodiscard]] std::vector<std::uint64_t> count_labels(std::span<const std::int32_t> labels,
                                                        std::size_t clusters) const;

  /// Throws an InputError that names the first of these rows that breaks the contract's range.
  void reject_bad_row(std::size_t first, std::size_t count) const;

  /// Collective. Throws if the rows differ, but by too little to square.
  void reject_tiny_range() const;

  /// Cuts the rows into parts, a core's worth each, for `for_each_part`. No part is shorter than
  /// `least_rows`.
  [[nodiscard]] std::size_t count_parts(std::size_t least_rows) const;

  /// Runs `work(part, first, end)` for each part, in parallel.
  void for_each_part(std::size_t parts,
                     const std::function<void(std::size_t, std::size_t, std::size_t)>& work) const;

 private:
  [[nodiscard]] std::string name(std::size_t row) const;
  void check_weights();

  Runtime& runtime_;
  JoinedRows rows_;
  std::span<const double> weights_;
  Metric metric_;
  RowNamer name_row_;
  bool is_mapped_;  ///< The rows are in a file, and must not pile up in memory.
  std::uint64_t first_row_ = 0;
  std::uint64_t all_rows_ = 0;
  std::uint64_t rows_with_weight_ = 0;
  double total_weight_ = 0;
  std::optional<BitRange> weight_range_;
};

/// Throws an InputError that names `place` and the first value of the vector that breaks the
/// contract's range, or that it has no direction.
void reject_bad_vector(std::span<const double> vector, Metric metric,
                       const std::function<std::string()>& place);

}  // namespace starmeans::kmeans
