#include "codelets/kmeans/assign.hpp"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "codelets/simd.hpp"

#ifndef STARMEANS_ASSIGN_JOB
#define STARMEANS_ASSIGN_JOB
namespace starmeans::kmeans {

struct AssignJob {
  RowShape shape;
  std::span<const std::byte> rows;
  std::span<const double> divisors;
  Screen screen;
  const double* centre;
  const double* centroids;
  const std::byte* table;
  std::int32_t* nearest;
};

}  // namespace starmeans::kmeans
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codelets/kmeans/assign.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codelets/kmeans/row_tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace starmeans::kmeans::HWY_NAMESPACE {

/// Scores a tile of rows against the first `Width` centroids of a tile, and hands `take` each
/// vector of scores.
template <class Arithmetic, std::size_t Width, class Take, class T = typename Arithmetic::Word>
HWY_INLINE void score_tile(const T* HWY_RESTRICT rows, const T* HWY_RESTRICT centroids,
                           std::size_t steps, Take take) {
  const Tag<T> tag;
  hn::Vec<Tag<T>> scores[tile_vectors][Width];
#pragma GCC unroll 32
  for (std::size_t index = 0; index < tile_vectors * Width; ++index) {
    scores[index / Width][index % Width] = hn::Set(tag, centroids[index % Width]);
  }
  for (const T* const end = rows + steps * tile_rows; rows != end; rows += tile_rows) {
    centroids += CpuTiles::centroids;
#pragma GCC unroll 32
    for (std::size_t index = 0; index < tile_vectors * Width; ++index) {
      const std::size_t vector = index % tile_vectors;
      const std::size_t centroid = index / tile_vectors;
      scores[vector][centroid] =
          Arithmetic::multiply_add(hn::Load(tag, rows + vector * lanes),
                                   hn::Set(tag, centroids[centroid]), scores[vector][centroid]);
    }
  }
#pragma GCC unroll 4
  for (std::size_t vector = 0; vector < tile_vectors; ++vector)
    take(vector * lanes, scores[vector]);
}

/// Screens tiles of rows in one arithmetic. It gathers the open rows into a tile of their own, and
/// scores that again to find their candidates.
template <class Arithmetic>
class Screener {
  using Word = typename Arithmetic::Word;
  template <std::size_t Width>
  using Scores = hn::Vec<Tag<Word>>[Width];

 public:
  Screener(const AssignJob& job, Arithmetic arithmetic, CpuTiles tiles, const std::byte* table,
           CentroidTerms terms)
      : job_(job),
        arithmetic_(arithmetic),
        tiles_(tiles),
        table_(reinterpret_cast<const Word*>(table)),
        terms_(terms),
        open_words_(zeroed<Word>(tiles.steps * tile_rows)) {}

  void screen(const RowTile<Word>& tile, std::size_t first_row, std::size_t count) {
    find_two_best(tile.words.get());
    HWY_ALIGN std::array<Word, tile_rows> limits;
    const Arithmetic arithmetic = arithmetic_;
    const CentroidTerms terms = terms_;
    unsigned open_rows = 0;
    for (std::size_t row = 0; row < tile_rows; ++row) {
      const ShadowTerms own{tile.squared_norms[row], tile.errors[row]};
      limits[row] = arithmetic.score_of(
          score_limit(arithmetic.distance_of(best_[row], own), own, terms, arithmetic.error), own);
      open_rows += second_[row] <= limits[row] ? 1 : 0;
    }
    std::copy_n(labels_.begin(), count, job_.nearest + first_row);
    for (std::size_t row = 0; open_rows > 0 && row < count; ++row) {
      if (second_[row] > limits[row]) continue;
      for (std::size_t step = 0; step < tiles_.steps; ++step) {
        open_words_[step * tile_rows + open_count_] = tile.words[step * tile_rows + row];
      }
      open_limits_[open_count_] = limits[row];
      open_rows_[open_count_] = first_row + row;
      if (++open_count_ == tile_rows) settle();
    }
  }

  void settle() {
    if (open_count_ == 0) return;
    const std::size_t columns = job_.shape.columns;
    const WideRows rows(job_.shape, job_.rows, job_.divisors);
    open_values_.resize(open_count_ * columns);
    for (std::size_t row = 0; row < open_count_; ++row) {
      rows.copy(open_rows_[row], 1, &open_values_[row * columns]);
    }
    std::array<Nearest, tile_rows> nearest;
    for (std::size_t tile = 0; tile < tiles_.count; ++tile) {
      const auto candidates = find_candidates(tile);
      for (std::size_t index = 0; index < CpuTiles::centroids; ++index) {
        const std::size_t centroid = tile * CpuTiles::centroids + index;
        if (centroid == job_.screen.clusters) break;
        std::uint64_t mask = candidates[index] & ~std::uint64_t{0} >> (64 - open_count_);
        for (; mask != 0; mask &= mask - 1, ++distances_) {
          const auto row = static_cast<std::size_t>(trailing_zeros(mask));
          nearest[row].offer(squared_distance(&open_values_[row * columns],
                                              job_.centroids + centroid * columns, columns),
                             static_cast<int>(centroid));
        }
      }
    }
    for (std::size_t row = 0; row < open_count_; ++row) {
      job_.nearest[open_rows_[row]] = nearest[row].index;
    }
    settled_ += std::exchange(open_count_, 0);
  }

  /// What settling has cost so far, in rows screened. A distance takes as long as 16 scores.
  [[nodiscard]] std::size_t settling_cost() const {
    return settled_ + 16 * distances_ / job_.screen.clusters;
  }

 private:
  HWY_NOINLINE void find_two_best(const Word* rows) {
    best_.fill(Arithmetic::infinity);
    second_.fill(Arithmetic::infinity);
    // Few clusters would spend much of their time on the last tile's padding.
    const std::size_t pairs = ceil_div<std::size_t>(job_.screen.clusters, 2);
    static_assert(CpuTiles::centroids == 6);
    const std::size_t whole = pairs / 3;
    for (std::size_t tile = 0; tile < whole; ++tile) offer_tile<6>(rows, tile);
    if (pairs % 3 == 1) offer_tile<2>(rows, whole);
    if (pairs % 3 == 2) offer_tile<4>(rows, whole);
  }

  template <std::size_t Width>
  HWY_INLINE void offer_tile(const Word* rows, std::size_t tile) {
    const Tag<Word> tag;
    const Tag<std::int32_t> label_tag;
    const auto first = static_cast<std::int32_t>(tile * CpuTiles::centroids);
    const auto keep_best = [&](std::size_t row, const Scores<Width>& scores) HWY_ATTR {
      auto best = hn::Load(tag, &best_[row]);
      auto second = hn::Load(tag, &second_[row]);
      auto labels = hn::Load(label_tag, &labels_[row]);
#pragma GCC unroll 8
      for (int index = 0; index < static_cast<int>(Width); ++index) {
        labels = hn::IfThenElse(hn::RebindMask(label_tag, hn::Lt(scores[index], best)),
                                hn::Set(label_tag, first + index), labels);
        second = hn::Min(second, hn::Max(best, scores[index]));
        best = hn::Min(best, scores[index]);
      }
      hn::Store(best, tag, &best_[row]);
      hn::Store(second, tag, &second_[row]);
      hn::Store(labels, label_tag, &labels_[row]);
    };
    score_tile<Arithmetic, Width>(rows, table_ + tile * tiles_.tile_words(), tiles_.steps,
                                  keep_best);
  }

  /// For each centroid of the tile, a bit per open row that it may be nearest to.
  HWY_NOINLINE std::array<std::uint64_t, CpuTiles::centroids> find_candidates(std::size_t tile) {
    const Tag<Word> tag;
    std::array<std::uint64_t, CpuTiles::centroids> candidates{};
    score_tile<Arithmetic, CpuTiles::centroids>(
        open_words_.get(), table_ + tile * tiles_.tile_words(), tiles_.steps,
        [&](std::size_t row, const Scores<CpuTiles::centroids>& scores) HWY_ATTR {
          const auto limits = hn::Load(tag, &open_limits_[row]);
#pragma GCC unroll 8
          for (std::size_t index = 0; index < CpuTiles::centroids; ++index) {
            std::array<std::uint8_t, 8> bits{};
            hn::StoreMaskBits(tag, hn::Not(hn::Gt(scores[index], limits)), bits.data());
            candidates[index] |= std::uint64_t(bits[0] | bits[1] << 8) << row;
          }
        });
    return candidates;
  }

  HWY_ALIGN std::array<Word, tile_rows> best_{};
  HWY_ALIGN std::array<Word, tile_rows> second_{};
  HWY_ALIGN std::array<std::int32_t, tile_rows> labels_{};
  HWY_ALIGN std::array<Word, tile_rows> open_limits_{};
  const AssignJob& job_;
  Arithmetic arithmetic_;
  CpuTiles tiles_;
  const Word* table_;
  CentroidTerms terms_;
  hwy::AlignedFreeUniquePtr<Word[]> open_words_;
  std::array<std::size_t, tile_rows> open_rows_{};
  std::vector<double> open_values_;
  std::size_t open_count_ = 0;
  std::size_t settled_ = 0;
  std::size_t distances_ = 0;
};

void assign(const AssignJob& job) {
  const CpuTable table({job.screen.clusters, job.shape.columns});
  CpuTable::Header header;
  std::memcpy(&header, job.table, sizeof header);
  FloatRows floats(job.shape, job.rows, job.divisors, job.screen.frame, job.centre);
  std::size_t row = 0;
  const auto count = [&] { return std::min<std::size_t>(tile_rows, job.shape.count - row); };

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // int16 multiplies twice as fast but proves less, so it goes on only while it saves time.
  if (table.int16.count > 0) {
    Screener screener(job, Int16Arithmetic{}, table.int16, job.table + table.int16_offset(),
                      header.int16);
    RowTile<std::int32_t> integers(table.int16.steps);
    for (; row < job.shape.count && screener.settling_cost() <= row * 3 / 4; row += tile_rows) {
      round_to_int16(floats.load(row, count()), CpuTable::int16_scale(job.screen.frame), integers);
      screener.screen(integers, row, count());
    }
    screener.settle();
  }
#endif
  Screener screener(job, FloatArithmetic(job.shape.columns), table.float32,
                    job.table + table_header_bytes, header.float32);
  for (; row < job.shape.count; row += tile_rows) {
    screener.screen(floats.load(row, count()), row, count());
  }
  screener.settle();
}

}  // namespace starmeans::kmeans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace starmeans::kmeans {

HWY_EXPORT(assign);

void Assign::cpu(Spread spread, RowShape shape, std::span<const std::byte> rows,
                 std::span<const double> divisors, std::span<const std::byte> /*shadow*/,
                 Screen screen, std::span<const double> centre, std::span<const double> centroids,
                 std::span<const std::byte> table, std::span<std::int32_t> nearest,
                 std::span<std::byte> /*scratch*/, std::span<const std::int32_t> /*labels*/,
                 std::span<std::byte> /*gathered*/) {
  const std::size_t row_bytes = shape.columns * size_of(shape.dtype);
  const auto assign_part = [&](std::size_t first, std::size_t end) {
    const RowShape part{shape.dtype, static_cast<std::uint32_t>(end - first), shape.columns};
    HWY_DYNAMIC_DISPATCH(assign)
    ({part, rows.subspan(first * row_bytes), divisors.empty() ? divisors : divisors.subspan(first),
      screen, centre.data(), centroids.data(), table.data(), &nearest[first]});
  };
  spread_ranges(spread, shape.count, rows_per_core(screen.clusters, shape.columns), assign_part);
}

}  // namespace starmeans::kmeans
#endif
