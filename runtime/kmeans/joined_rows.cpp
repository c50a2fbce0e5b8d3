#include "runtime/kmeans/joined_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "runtime/core/error.hpp"

namespace starmeans::kmeans {

JoinedRows::JoinedRows(std::span<const MatrixView> matrices) {
  if (matrices.empty()) throw InputError("there is no shard; pass one with no rows");
  dtype = matrices.front().dtype;
  columns = matrices.front().columns;
  for (std::size_t index = 0; index < matrices.size(); ++index) {
    const MatrixView matrix = matrices[index];
    if (matrix.columns != columns) {
      throw InputError(fmt::format("shard {} has rows of {} columns, but shard 0 has {}", index,
                                   matrix.columns, columns));
    }
    if (matrix.dtype != dtype) {
      throw InputError(fmt::format("shard {} differs from shard 0 in its element type", index));
    }
    if (matrix.rows == 0) continue;
    rows += matrix.rows;
    if (ends_.empty() || stretches_.back().slice(stretches_.back().rows, 0).data != matrix.data) {
      stretches_.push_back(matrix);
      ends_.push_back(rows);
    } else {
      stretches_.back().rows += matrix.rows;
      ends_.back() = rows;
    }
  }
}

MatrixView JoinedRows::slice(std::size_t first_row, std::size_t count) const {
  const auto end = std::ranges::upper_bound(ends_, first_row);
  const MatrixView& stretch = stretches_[end - ends_.begin()];
  const std::size_t left = *end - first_row;
  return stretch.slice(stretch.rows - left, std::min(count, left));
}

std::vector<std::span<const std::byte>> JoinedRows::memory() const {
  std::vector<MatrixView> sorted = stretches_;
  std::ranges::sort(sorted, {}, &MatrixView::data);
  std::vector<std::span<const std::byte>> ranges;
  for (const MatrixView& stretch : sorted) {
    const auto* const start = static_cast<const std::byte*>(stretch.data);
    const std::byte* const last_end =
        ranges.empty() ? nullptr : std::to_address(ranges.back().end());
    if (std::less{}(start, last_end)) {
      ranges.back() = {ranges.back().data(), std::max(last_end, start + stretch.bytes())};
    } else {
      ranges.emplace_back(start, stretch.bytes());
    }
  }
  return ranges;
}

}  // namespace starmeans::kmeans
