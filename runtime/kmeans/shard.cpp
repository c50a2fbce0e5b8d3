#include "runtime/kmeans/shard.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "codelets/exact_sum.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/huge_page.hpp"
#include "runtime/kmeans/paging.hpp"

namespace starmeans::kmeans {
namespace {

/// The carries of more rows would not fit the sums.
constexpr std::uint64_t max_rows = (std::uint64_t{1} << 37) - 1;

struct WeightTotals {
  ExactSum sum;
  Magnitudes magnitudes;
  std::uint64_t positive = 0;

  static WeightTotals of(const std::vector<WeightTotals>& parts) {
    WeightTotals all;
    for (const WeightTotals& part : parts) {
      all.sum.merge(part.sum);
      all.magnitudes.merge(part.magnitudes);
      all.positive += part.positive;
    }
    return all;
  }
};

}  // namespace

void reject_bad_vector(std::span<const double> vector, Metric metric,
                       const std::function<std::string()>& place) {
  const auto bad = std::ranges::find_if(
      vector, [](double value) { return !(std::fabs(value) <= largest_magnitude); });
  if (bad != vector.end()) {
    throw InputError(fmt::format(
        "{}, column {} is {}; values must be finite and at most 1e100 in magnitude", place(),
        bad - vector.begin(), std::isnan(*bad) ? "NaN" : fmt::format("{}", *bad)));
  }
  if (metric == Metric::cosine &&
      std::ranges::all_of(vector, [](double value) { return value == 0; })) {
    throw InputError(fmt::format(
        "{} is all zeros, so it has no direction; remove it or use the euclidean metric", place()));
  }
}

Shard::Shard(Runtime& runtime, const JoinedRows& rows,
             std::optional<std::span<const double>> weights, Metric metric, RowNamer name_row,
             bool is_mapped)
    : runtime_(runtime),
      rows_(rows),
      weights_(weights.value_or(std::span<const double>{})),
      metric_(metric),
      name_row_(std::move(name_row)),
      is_mapped_(is_mapped) {
  struct Kind {
    std::uint64_t rows, columns, dtype, weights, weighted;
  };
  const std::vector<Kind> kinds =
      ranks().gather(Kind{rows.rows, rows.columns, static_cast<std::uint64_t>(rows.dtype),
                          weights_.size(), weights ? 1U : 0U});
  for (std::size_t rank = 0; rank < kinds.size(); ++rank) {
    const Kind& kind = kinds[rank];
    if (kind.columns != kinds[0].columns) {
      throw InputError(fmt::format("rank {} has rows of {} columns, but rank 0 has {}", rank,
                                   kind.columns, kinds[0].columns));
    }
    if (kind.dtype != kinds[0].dtype || kind.weighted != kinds[0].weighted) {
      throw InputError(fmt::format(
          "rank {} differs from rank 0 in its element type, or in having weights", rank));
    }
    if (kind.weighted != 0 && kind.weights != kind.rows) {
      throw InputError(fmt::format("there are {} weights for {} rows; give one weight per row",
                                   kind.weights, kind.rows));
    }
    if (static_cast<int>(rank) == ranks().rank()) first_row_ = all_rows_;
    all_rows_ += kind.rows;
  }
  if (rows.columns == 0 || rows.columns > max_columns) {
    throw InputError(
        fmt::format("the rows have {} columns; 1 to {} are supported", rows.columns, max_columns));
  }
  if (all_rows_ > max_rows) {
    throw InputError(
        fmt::format("there are {} rows; at most {} are supported", all_rows_, max_rows));
  }
  rows_with_weight_ = all_rows_;
  total_weight_ = static_cast<double>(all_rows_);
  if (weights) check_weights();
}

void Shard::check_weights() {
  std::vector<WeightTotals> parts(count_parts(1 << 16));
  ranks().together([&] {
    for_each_part(parts.size(), [&](std::size_t part, std::size_t first, std::size_t end) {
      WeightTotals totals;
      for (std::size_t row = first; row < end; ++row) {
        const double weight = weights_[row];
        if (!(weight >= 0 && weight <= largest_magnitude)) {
          throw InputError(fmt::format("the weight of {} is {}; weights must be from 0 to 1e100",
                                       name(row), weight));
        }
        totals.sum.add(weight);
        totals.magnitudes.add(weight);
        totals.positive += weight > 0 ? 1 : 0;
      }
      parts[part] = totals;
    });
  });
  const WeightTotals all = WeightTotals::of(ranks().gather(WeightTotals::of(parts)));
  rows_with_weight_ = all.positive;
  total_weight_ = all.sum.value();
  weight_range_ = BitRange::of(all.magnitudes, Dtype::float64);
}

std::string Shard::name(std::size_t row) const {
  return name_row_ ? name_row_(first_row_ + row) : fmt::format("row {}", first_row_ + row);
}

void Shard::copy_row(std::size_t row, double* out) const {
  rows_.copy_row(row, out);
  if (metric_ == Metric::cosine) make_unit(out, columns());
}

std::vector<double> Shard::fetch(std::span<const std::uint64_t> numbers) const {
  std::vector<std::size_t> positions;
  for (std::size_t position = 0; position < numbers.size(); ++position) {
    if (numbers[position] - first_row_ < rows_.rows) positions.push_back(position);
  }
  std::vector<double> own(positions.size() * columns());
  for (std::size_t index = 0; index < positions.size(); ++index) {
    const std::size_t row = numbers[positions[index]] - first_row_;
    copy_row(row, &own[index * columns()]);
    if (!is_mapped_) continue;
    // Reading one row may map a whole huge page of the file.
    const std::size_t reach = huge_page / rows_.row_bytes() + 1;
    const MatrixView near = rows_.slice(row - std::min(row, reach), 2 * reach + 1);
    page_out({static_cast<const std::byte*>(near.data), near.bytes()});
  }
  if (ranks().size() == 1) return own;

  positions = ranks().join<std::size_t>(positions);
  own = ranks().join<double>(own);
  std::vector<double> fetched(own.size());
  for (std::size_t index = 0; index < positions.size(); ++index) {
    std::copy_n(&own[index * columns()], columns(), &fetched[positions[index] * columns()]);
  }
  return fetched;
}

std::vector<std::uint64_t> Shard::count_labels(std::span<const std::int32_t> labels,
                                               std::size_t clusters) const {
  std::vector<std::uint64_t> counts(clusters);
  std::mutex counts_mutex;
  for_each_part(count_parts(4 * clusters + (1 << 16)),
                [&](std::size_t /*part*/, std::size_t first, std::size_t end) {
                  std::vector<std::uint64_t> own(clusters);
                  for (std::size_t row = first; row < end; ++row) ++own[labels[row]];
                  const std::scoped_lock lock(counts_mutex);
                  std::ranges::transform(counts, own, counts.begin(), std::plus{});
                });
  counts = ranks().join<std::uint64_t>(counts);
  for (std::size_t index = clusters; index < counts.size(); ++index) {
    counts[index % clusters] += counts[index];
  }
  counts.resize(clusters);
  return counts;
}

void Shard::reject_bad_row(std::size_t first, std::size_t count) const {
  std::vector<double> values(columns());
  for (std::size_t row = first; row < first + count; ++row) {
    rows_.copy_row(row, values.data());
    reject_bad_vector(values, metric_, [&] { return name(row); });
  }
}

void Shard::reject_tiny_range() const {
  struct Extent {
    double least = INFINITY;
    double most = -INFINITY;

    void merge(Extent other) { *this = {std::min(least, other.least), std::max(most, other.most)}; }
  };
  const std::size_t parts = count_parts(1 << 12);
  std::vector<Extent> extents(parts * columns());
  for_each_part(parts, [&](std::size_t part, std::size_t first, std::size_t end) {
    std::vector<double> values(columns());
    for (std::size_t row = first; row < end; ++row) {
      copy_row(row, values.data());
      for (std::size_t column = 0; column < columns(); ++column) {
        extents[part * columns() + column].merge({values[column], values[column]});
      }
    }
  });
  extents = ranks().join<Extent>(extents);
  double widest = 0;
  for (std::size_t index = extents.size(); index-- > 0;) {
    if (index >= columns()) extents[index - columns()].merge(extents[index]);
    widest = std::max(widest, extents[index].most - extents[index].least);
  }
  if (widest > 0 && widest < 1e-100) {
    throw InputError(fmt::format(
        "the widest range of any column is {}, and squared distances underflow below 1e-100; "
        "scale the data up",
        widest));
  }
}

std::size_t Shard::count_parts(std::size_t least_rows) const {
  const auto cores = static_cast<std::size_t>(std::max(runtime_.cpu_workers(), 1));
  return std::clamp<std::size_t>(rows_.rows / least_rows, 1, cores);
}

void Shard::for_each_part(
    std::size_t parts,
    const std::function<void(std::size_t, std::size_t, std::size_t)>& work) const {
  runtime_.parallel_for(parts, [&](std::size_t part) {
    work(part, part * rows_.rows / parts, (part + 1) * rows_.rows / parts);
  });
}

}  // namespace starmeans::kmeans
