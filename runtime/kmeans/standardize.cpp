#include "runtime/kmeans/standardize.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>

#include "codelets/exact_sum.hpp"

namespace starmeans::kmeans {
namespace {

bool in_range(double value) { return std::abs(value) <= 1e100; }

/// Σw, Σw·v, and the extremes of v.
struct Moments {
  ExactSum weight;
  ExactSum sum;
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();

  void add(double w, double value) {
    weight.add(w);
    sum.add(w * value);
    // The product's rounding error, so that a weight of 3 equals three rows.
    if (w != 1) sum.add(std::fma(w, value, -(w * value)));
    least = std::min(least, value);
    most = std::max(most, value);
  }

  void merge(const Moments& other) {
    weight.merge(other.weight);
    sum.merge(other.sum);
    least = std::min(least, other.least);
    most = std::max(most, other.most);
  }

  /// Within the extremes, which makes it exact for a constant. Adding 0 turns −0 into +0.
  [[nodiscard]] double mean() const {
    return least <= most ? std::clamp(sum.value() / weight.value(), least, most) + 0.0 : 0.0;
  }
};

struct Pass {
  Runtime& runtime;
  MatrixView rows;
  std::optional<std::span<const double>> weights;
  const std::function<void(MatrixView)>& after_use;

  /// The moments of `term(x, column)` over all ranks, for `width` columns from `left`.
  template <class Term>
  [[nodiscard]] std::vector<Moments> run(std::size_t left, std::size_t width, Term term) const {
    const std::size_t task_rows = ceil_div<std::size_t>(std::size_t{4} << 20, rows.row_bytes());
    std::vector<Moments> own(width);
    std::mutex mutex;
    const auto add_rows = [&](std::size_t task) {
      const std::size_t first = task * task_rows;
      const MatrixView slice = rows.slice(first, std::min(task_rows, rows.rows - first));
      std::vector<Moments> moments(width);
      slice.with_elements([&](const auto* elements) {
        for (std::size_t row = 0; row < slice.rows; ++row) {
          const double w = weights ? (*weights)[first + row] : 1.0;
          if (w <= 0 || !in_range(w)) continue;
          for (std::size_t at = 0; at < width; ++at) {
            const double x = value_of(elements[row * rows.columns + left + at]);
            if (in_range(x)) moments[at].add(w, term(x, at));
          }
        }
      });
      if (after_use) after_use(slice);
      const std::scoped_lock lock(mutex);
      for (std::size_t at = 0; at < width; ++at) own[at].merge(moments[at]);
    };
    const Ranks& ranks = runtime.ranks();
    ranks.together([&] { runtime.parallel_for(ceil_div(rows.rows, task_rows), add_rows); });
    std::vector<Moments> all = ranks.join<Moments>(own);
    for (std::size_t at = width; at < all.size(); ++at) all[at % width].merge(all[at]);
    all.resize(width);
    return all;
  }
};

}  // namespace

void Standardization::apply(MatrixView rows, double* out) const {
  for (std::size_t row = 0; row < rows.rows; ++row, out += rows.columns) {
    rows.copy_row(row, out);
    for (std::size_t column = 0; column < rows.columns; ++column) {
      if (in_range(out[column])) out[column] = (out[column] - mean[column]) / scale[column];
    }
  }
}

void Standardization::undo(std::span<double> rows) const {
  for (std::size_t at = 0; at < rows.size(); ++at) {
    rows[at] = rows[at] * scale[at % scale.size()] + mean[at % mean.size()];
  }
}

Standardization measure_columns(Runtime& runtime, MatrixView rows,
                                std::optional<std::span<const double>> weights,
                                const std::function<void(MatrixView)>& after_use) {
  constexpr std::size_t strip = 1024;  // Moments are large, so very wide rows take several passes.
  const Pass pass{runtime, rows, weights, after_use};
  Standardization result;
  const auto measure_strip = [&](std::size_t left) {
    const std::size_t width = std::min(strip, rows.columns - left);
    // Deviations count in a power of two near the column's range, so that squares cannot underflow.
    std::vector<double> units;
    for (const Moments& values : pass.run(left, width, [](double x, std::size_t) { return x; })) {
      result.mean.push_back(values.mean());
      const double range = values.most - values.least;
      units.push_back(range > 0 ? std::ldexp(1.0, std::ilogb(range)) : 1.0);
    }
    const std::vector<Moments> squares = pass.run(left, width, [&](double x, std::size_t at) {
      const double deviation = (x - result.mean[left + at]) / units[at];
      return deviation * deviation;
    });
    for (std::size_t at = 0; at < width; ++at) {
      const double deviation = std::sqrt(squares[at].mean()) * units[at];
      result.scale.push_back(deviation > 0 ? deviation : 1.0);
    }
  };
  runtime.ranks().together([&] {
    for (std::size_t left = 0; left < rows.columns; left += strip) measure_strip(left);
  });
  return result;
}

}  // namespace starmeans::kmeans
