#include "codelets/cpd/mttkrp.hpp"

#include <algorithm>
#include <vector>

#include "codelets/simd.hpp"
#undef HWY_WANT_AVX3_DL

#ifndef STARMEANS_MTTKRP_PIECE
#define STARMEANS_MTTKRP_PIECE
namespace starmeans::cpd {

/// Some whole tiles of a batch.
struct Piece {
  const BatchLayout& layout;
  const std::uint32_t* batch;
  std::uint32_t begin;
  std::uint32_t end;
  Line* factors;
  /// Takes the sum of the first slice if that began before the piece; else null.
  Line* carry = nullptr;

  [[nodiscard]] const std::uint32_t* rows(unsigned level) const {
    return batch + layout.levels[level].rows;
  }
  [[nodiscard]] const std::uint32_t* starts(unsigned level) const {
    return batch + layout.levels[level].starts;
  }
  [[nodiscard]] std::uint32_t first_node(unsigned level) const {
    if (level >= layout.compressed_levels) return begin;
    return batch[layout.levels[level].tile_nodes + begin / tile_nonzeros];
  }
  [[nodiscard]] bool continues_slice() const {
    if (begin == 0) return layout.continues_slice;
    if (layout.compressed_levels == 0) return rows(0)[begin - 1] == rows(0)[begin];
    return starts(0)[first_node(0)] < begin;
  }
};

}  // namespace starmeans::cpd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codelets/cpd/mttkrp.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codelets/cpd/strip-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace starmeans::cpd::HWY_NAMESPACE {

/// The levels that list every nonzero: `Count` of them, or any number if that is 0.
template <class S, unsigned Count>
class FlatLevels {
  using T = typename S::Element;

 public:
  HWY_INLINE FlatLevels(const Piece& piece, std::size_t column)
      : count_(piece.layout.order - std::max(piece.layout.compressed_levels, 1U)),
        width_(piece.layout.format.width()),
        factors_(reinterpret_cast<const T*>(piece.factors) + column),
        values_(reinterpret_cast<const T*>(piece.batch)) {
    for (unsigned level = 0; level < count(); ++level) {
      rows_[level] = piece.rows(piece.layout.order - 1 - level);
    }
  }

  /// The strip of the row at `entry`. Rows are scattered, so a later one is asked for meanwhile.
  HWY_INLINE S row(const std::uint32_t* entry) const {
    S::prefetch(factors_ + entry[ahead] * width_);
    return S::load(factors_ + entry[0] * width_);
  }

  [[nodiscard]] HWY_INLINE S sum(std::size_t begin, std::size_t end) const {
    S total = S::all(0);
    for (std::size_t at = begin; at < end; ++at) {
      S product = S::all(values_[at]);
      for (unsigned level = 1; level < count(); ++level) product.multiply(row(rows_[level] + at));
      total.add_product(product, row(rows_[0] + at));
    }
    return total;
  }

 private:
  /// About 320 lines on their way cover the memory's latency, and still fit the first-level cache.
  static constexpr unsigned ahead =
      std::min(lookahead, 320 / (S::lines * (Count > 0 ? Count : max_order - 3)));

  [[nodiscard]] HWY_INLINE unsigned count() const { return Count > 0 ? Count : count_; }

  unsigned count_;
  std::size_t width_;
  const T* factors_;
  const T* values_;
  const std::uint32_t* rows_[Count > 0 ? Count : max_order] = {};
};

/// The levels of a CSF below the roots. Each node's row multiplies the sum of its children once.
template <class S>
class Tree {
 public:
  Tree(const Piece& piece, std::size_t column) : piece_(piece), leaves_(piece, column) {
    for (unsigned level = 1; level < piece.layout.compressed_levels; ++level) {
      nodes_[level] = piece.first_node(level);
    }
  }

  /// Of the next nodes of `level`, which hold the nonzeros from `begin` to `end`.
  HWY_NOINLINE S sum(std::uint32_t begin, std::uint32_t end, unsigned level = 1) {
    const FlatLevels<S, 1> leaves = leaves_;
    const std::uint32_t* const rows = piece_.rows(level);
    const std::uint32_t* const starts = piece_.starts(level);
    const bool above_leaves = level + 1 == piece_.layout.compressed_levels;
    std::uint32_t node = nodes_[level];
    S total = S::all(0);
    for (; begin < end; ++node) {
      const std::uint32_t stop = std::min(starts[node + 1], end);
      const S children = above_leaves ? leaves.sum(begin, stop) : sum(begin, stop, level + 1);
      total.add_product(children, leaves.row(rows + node));
      begin = stop;
    }
    nodes_[level] = node;
    return total;
  }

 private:
  const Piece& piece_;
  FlatLevels<S, 1> leaves_;
  std::uint32_t nodes_[max_order] = {};
};

template <class S, class Levels>
HWY_NOINLINE void sum_slices(const Piece& piece, std::size_t column) {
  using T = typename S::Element;
  Levels levels(piece, column);
  const std::uint32_t* const rows = piece.rows(0);
  const std::uint32_t* const starts =
      piece.layout.compressed_levels > 0 ? piece.starts(0) : nullptr;
  const std::uint32_t end = piece.end;
  const std::size_t width = piece.layout.format.width();
  T* const factors = reinterpret_cast<T*>(piece.factors);
  T* carry = reinterpret_cast<T*>(piece.carry);
  for (std::uint32_t begin = piece.begin, node = piece.first_node(0); begin < end;) {
    const std::uint32_t row = rows[node++];
    if (starts == nullptr) {
      while (node < end && rows[node] == row) ++node;
    }
    const std::uint32_t stop = starts == nullptr ? node : std::min(starts[node], end);
    levels.sum(begin, stop).store((carry != nullptr ? carry : factors + row * width) + column);
    carry = nullptr;
    begin = stop;
  }
}

template <class S>
struct SumSlices {
  static void run(std::size_t column, const Piece& piece) {
    if (piece.layout.compressed_levels > 1) return sum_slices<S, Tree<S>>(piece, column);
    if (piece.layout.order == 3) return sum_slices<S, FlatLevels<S, 2>>(piece, column);
    if (piece.layout.order == 4) return sum_slices<S, FlatLevels<S, 3>>(piece, column);
    sum_slices<S, FlatLevels<S, 0>>(piece, column);
  }
};

void sum_piece(const Piece& piece) {
  const RowFormat format = piece.layout.format;
  if (format.dtype == Dtype::float64) {
    for_each_strip<SumSlices, double>(format.lines(), piece);
  } else {
    for_each_strip<SumSlices, float>(format.lines(), piece);
  }
}

}  // namespace starmeans::cpd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace starmeans::cpd {

HWY_EXPORT(sum_piece);

void ClearRows::cpu(FactorRange range, std::span<Line> factors) {
  std::ranges::fill(range.of(factors), Line{});
}

void Mttkrp::cpu(Spread spread, const BatchLayout& layout, std::span<const std::uint32_t> batch,
                 std::span<Line> factors) {
  // The pieces do not depend on the number of cores, and so neither do the sums.
  const std::uint32_t size = std::clamp(layout.tiles() / 128, 1U, 16U) * tile_nonzeros;
  const std::size_t lines = layout.format.lines();
  std::vector<Piece> pieces;
  for (std::uint32_t begin = 0; begin < layout.count; begin += size) {
    pieces.push_back(
        {layout, batch.data(), begin, std::min(begin + size, layout.count), factors.data()});
  }
  std::vector<Line> carries(pieces.size() * lines);
  spread(pieces.size(), [&](std::size_t index) {
    Piece& piece = pieces[index];
    if (piece.continues_slice()) piece.carry = &carries[index * lines];
    HWY_DYNAMIC_DISPATCH(sum_piece)(piece);
  });
  layout.format.with_type([&]<class T>(T) {
    for (const Piece& piece : pieces) {
      if (piece.carry == nullptr) continue;
      const auto* const carry = reinterpret_cast<const T*>(piece.carry);
      auto* const row = reinterpret_cast<T*>(&factors[piece.rows(0)[piece.first_node(0)] * lines]);
      std::transform(carry, carry + layout.format.columns, row, row, std::plus{});
    }
  });
}

}  // namespace starmeans::cpd
#endif
