#include "runtime/gemm/check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "codelets/portable.hpp"
#include "runtime/gemm/plan.hpp"

namespace starmeans::gemm {
namespace {

/// Calls `add(entry, value, column)` for each value of each row, reading in the matrix's order.
template <class Entry, class T, class Add>
std::vector<Entry> over_rows(Runtime& runtime, Matrix<const T> matrix, const Add& add) {
  constexpr std::size_t task_rows = 64;
  std::vector<Entry> entries(matrix.rows);
  runtime.parallel_for(ceil_div(matrix.rows, task_rows), [&](std::size_t task) {
    const Range rows = sized_part(matrix.rows, task_rows, task);
    const std::size_t width = matrix.by_rows() ? matrix.columns : 8;
    for (std::size_t left = 0; left < matrix.columns; left += width) {
      const std::size_t right = std::min(matrix.columns, left + width);
      for (std::size_t row = rows.first; row < rows.end(); ++row) {
        Entry entry = entries[row];
        for (std::size_t column = left; column < right; ++column) {
          add(entry, matrix(row, column), column);
        }
        entries[row] = entry;
      }
    }
  });
  return entries;
}

}  // namespace

template <class T>
Checker<T>::Checker(Runtime& runtime, const Bands& bands, const Product<T>& own)
    : runtime_(runtime), shape_(bands.shape), c_(own.c), signs_(shape_.n) {
  const Ranks& ranks = runtime.ranks();
  const Areas& held = bands.of_rank[ranks.rank()];
  const bool in_bands = bands.cut == Cut::bands;
  c_columns_ = held[of_c].columns;
  std::mt19937_64 random(ranks.gather(std::random_device{}()).front());
  for (std::int8_t& sign : signs_) sign = random() % 2 == 0 ? 1 : -1;

  std::vector<Entry> own_rows(own.a.rows);
  if (own.alpha != 0 && shape_.k > 0) {
    std::vector<Entry> b = times_signs(own.b, held[of_b].columns, in_bands);
    const auto is_finite = [](const Entry& row) { return std::isfinite(row.size); };
    if (ranks.any([&] { return !std::ranges::all_of(b, is_finite); })) {
      skip_columns(own.b, in_bands);
      b = times_signs(own.b, held[of_b].columns, in_bands);
    }
    own_rows = over_rows<Entry>(runtime, own.a, [&](Entry& entry, Wide value, std::size_t inner) {
      entry.value += own.alpha * value * b[inner].value;
      entry.size += std::abs(own.alpha * value) * b[inner].size;
    });
  }
  expected_ = in_bands ? ranks.join<Entry>(own_rows) : sum_over_ranks(own_rows);
  if (own.beta != 0) {
    const std::vector<Entry> old = times_signs(c_, c_columns_);
    for (std::size_t row = 0; row < shape_.m; ++row) {
      expected_[row].value += own.beta * old[row].value;
      expected_[row].size += std::abs(own.beta) * old[row].size;
    }
  }
  // A product that underflows is rounded as if it were the least normal number.
  underflow_ = Wide{std::numeric_limits<T>::min()} * std::max<Wide>(std::abs(own.alpha), 1) *
               static_cast<Wide>(shape_.k + 1) * std::sqrt(static_cast<Wide>(shape_.n + 1));
  // A sum may overflow before a small alpha scales it.
  const Wide alpha = own.alpha == 0 ? 1 : std::abs(own.alpha);
  overflow_ = Wide{std::numeric_limits<T>::max()} / 2 * std::min<Wide>(alpha, 1);
}

template <class T>
void Checker<T>::skip_columns(Matrix<const T> b, bool in_bands) {
  const std::vector<Entry> own =
      over_rows<Entry>(runtime_, b.transposed(),
                       [](Entry& entry, Wide value, std::size_t) { entry.size += value * value; });
  const std::vector<Entry> all = in_bands ? runtime_.ranks().join<Entry>(own) : sum_over_ranks(own);
  for (std::size_t column = 0; column < shape_.n; ++column) {
    if (!std::isfinite(all[column].size)) signs_[column] = 0;
  }
}

template <class T>
auto Checker<T>::times_signs(Matrix<const T> part, Range columns, bool joined) const
    -> std::vector<Entry> {
  std::vector<Entry> rows =
      over_rows<Entry>(runtime_, part, [&](Entry& entry, Wide value, std::size_t column) {
        const std::int8_t sign = signs_[columns.first + column];
        if (sign == 0) return;
        entry.value += value * sign;
        entry.size += value * value;
      });
  if (joined) rows = sum_over_ranks(rows);
  for (Entry& row : rows) row.size = std::sqrt(row.size);
  return rows;
}

template <class T>
auto Checker<T>::sum_over_ranks(const std::vector<Entry>& own) const -> std::vector<Entry> {
  const std::vector<Entry> parts = runtime_.ranks().join<Entry>(own);
  std::vector<Entry> sums(own.size());
  for (std::size_t index = 0; index < parts.size(); ++index) {
    sums[index % own.size()].value += parts[index].value;
    sums[index % own.size()].size += parts[index].size;
  }
  return sums;
}

template <class T>
Check Checker<T>::compare() const {
  // Roundings that fall at random grow with the root of their count. A longer sum than a panel's is
  // one of partial sums.
  constexpr double unit_roundoff = std::numeric_limits<T>::epsilon() / 2;
  const auto inner = static_cast<double>(shape_.k);
  const double run = std::min<double>(inner, max_panel_depth);
  Check check{.tolerance = unit_roundoff * (4 * std::sqrt(run) + 8 + inner / max_panel_depth)};
  check.skipped_columns = static_cast<std::size_t>(std::ranges::count(signs_, 0));
  const std::vector<Entry> found = times_signs(c_, c_columns_);
  for (std::size_t row = 0; row < shape_.m; ++row) {
    const auto [value, size] = expected_[row];
    const bool is_finite = std::isfinite(found[row].value);
    if (!std::isfinite(size) || (!is_finite && size > overflow_)) {
      ++check.skipped_rows;
      continue;
    }
    // Where terms do not cancel, the roundings may all go one way.
    const Wide scale = size + 64 * std::min(found[row].size, size) + underflow_;
    const double residual = is_finite
                                ? static_cast<double>(std::abs(found[row].value - value) / scale)
                                : std::numeric_limits<double>::infinity();
    if (residual <= check.residual) continue;
    check.residual = residual;
    check.worst_row = row;
  }
  return check;
}

template class Checker<float>;
template class Checker<double>;

}  // namespace starmeans::gemm
