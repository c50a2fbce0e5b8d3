// Rounds rows for the CPU screen, a tile at a time. Highway includes this once per target.

#if defined(STARMEANS_ROW_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STARMEANS_ROW_TILE_INL
#undef STARMEANS_ROW_TILE_INL
#else
#define STARMEANS_ROW_TILE_INL
#endif

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <vector>

#include "codelets/kmeans/rows.hpp"
#include "codelets/kmeans/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace starmeans::kmeans::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, 16>;

/// Each lane holds a row, so neither few columns nor few clusters leave lanes idle, and a row's
/// minimum needs no shuffle. The scores of a tile of rows and one of centroids fill the registers.
inline constexpr std::size_t lanes = hn::MaxLanes(Tag<float>());
inline constexpr std::size_t tile_vectors = lanes == 16 || lanes == 1 || HWY_ARCH_ARM_A64 ? 4 : 2;
inline constexpr std::size_t tile_rows = tile_vectors * lanes;

template <class T>
hwy::AlignedFreeUniquePtr<T[]> zeroed(std::size_t count) {
  auto array = hwy::AllocateAligned<T>(count);
  if (!array) throw std::bad_alloc();
  std::fill_n(array.get(), count, T{});
  return array;
}

/// The shadows of a tile of rows, as [step][row], and their ShadowTerms.
template <class Word>
struct RowTile {
  HWY_ALIGN std::array<float, tile_rows> squared_norms{};
  HWY_ALIGN std::array<float, tile_rows> errors{};
  std::size_t steps;
  hwy::AlignedFreeUniquePtr<Word[]> words;

  /// One more step stays zero, to pair with the last of an odd number of columns.
  explicit RowTile(std::size_t steps)
      : steps(steps), words(zeroed<Word>((steps + 1) * tile_rows)) {}

  /// Takes the rows longer than `longest`, or not finite, out of the shadow.
  void drop_longer_than(float longest, const std::array<float, tile_rows>& true_squared_norms) {
    unsigned dropped = 0;
    for (const float norm : true_squared_norms) dropped += norm <= longest * longest ? 0 : 1;
    for (std::size_t row = 0; dropped > 0 && row < tile_rows; ++row) {
      if (true_squared_norms[row] <= longest * longest) continue;
      for (std::size_t step = 0; step < steps; ++step) words[step * tile_rows + row] = 0;
      squared_norms[row] = 0;
      errors[row] = INFINITY;
    }
  }
};

/// Scores are ‖c‖² − 2 x · c.
struct FloatArithmetic {
  using Word = float;
  using Vector = hn::Vec<Tag<Word>>;
  static constexpr Word infinity = INFINITY;

  ScoreError error;

  explicit FloatArithmetic(std::size_t columns)
      : error(ScoreError::of(2 * static_cast<double>(columns) + 8)) {}

  static HWY_INLINE Vector multiply_add(Vector row, Vector centroid, Vector sum) {
    return hn::MulAdd(row, centroid, sum);
  }
  static HWY_INLINE float distance_of(Word score, ShadowTerms row) {
    return score + row.squared_norm;
  }
  static HWY_INLINE Word score_of(float distance, ShadowTerms row) {
    return distance - row.squared_norm;
  }
};

/// Reads rows into the frame, in float32.
class FloatRows {
 public:
  FloatRows(RowShape shape, std::span<const std::byte> bytes, std::span<const double> divisors,
            Frame frame, const double* centre)
      : shape_(shape),
        bytes_(bytes.data()),
        wide_rows_(shape, bytes, divisors),
        wide_(shape.dtype == Dtype::float64 || !divisors.empty()),
        scale_(frame.scale),
        centre_(centre),
        float_centre_(shape.columns),
        tile_(shape.columns) {
    // The centre of a narrow type is a float, so the one rounding is that of the difference.
    if (!wide_) std::copy_n(centre, shape.columns, float_centre_.begin());
  }

  const RowTile<float>& load(std::size_t first, std::size_t count) {
    const float* const rows = as_floats(first, count);
    const Tag<float> tag;
    HWY_ALIGN std::array<float, tile_rows> squared_norms;
    for (std::size_t row = 0; row < tile_rows; row += lanes) {
      const auto norms = frame_rows(rows + row * shape_.columns, &tile_.words[row]);
      hn::Store(norms, tag, &squared_norms[row]);
      hn::Store(norms, tag, &tile_.squared_norms[row]);
      hn::Store(hn::MulAdd(hn::Sqrt(norms), hn::Set(tag, 0x1p-23F), hn::Set(tag, 0x1p-60F)), tag,
                &tile_.errors[row]);
    }
    tile_.drop_longer_than(CpuTable::float32_norm, squared_norms);
    return tile_;
  }

 private:
  /// A whole tile of rows, row-major. Float64 rows are framed first, since they may not fit a
  /// float.
  const float* as_floats(std::size_t first, std::size_t count) {
    const std::size_t columns = shape_.columns;
    if (shape_.dtype == Dtype::float32 && !wide_ && count == tile_rows) {
      return reinterpret_cast<const float*>(bytes_) + first * columns;
    }
    floats_.resize(tile_rows * columns);
    if (!wide_) {
      (this->*with_element_type(shape_.dtype, []<class T>(std::type_identity<T>) {
        return &FloatRows::convert<T>;
      }))(first * columns, count * columns);
      return floats_.data();
    }
    doubles_.resize(tile_rows * columns);
    wide_rows_.copy(first, count, doubles_.data());
    for (std::size_t start = 0; start < count * columns; start += columns) {
      for (std::size_t column = 0; column < columns; ++column) {
        floats_[start + column] =
            static_cast<float>((doubles_[start + column] - centre_[column]) * scale_);
      }
    }
    return floats_.data();
  }

  template <class T>
  void convert(std::size_t first, std::size_t count) {
    const T* HWY_RESTRICT const elements = reinterpret_cast<const T*>(bytes_) + first;
    float* HWY_RESTRICT const floats = floats_.data();
    for (std::size_t index = 0; index < count; ++index) {
      floats[index] = static_cast<float>(value_of(elements[index]));
    }
  }

#if HWY_TARGET != HWY_SCALAR
  /// Four columns of every fourth row, a row to each 128 bits.
  template <class D>
  static HWY_INLINE hn::Vec<D> load_fours(D tag, const float* rows, std::size_t columns) {
    constexpr std::size_t count = hn::MaxLanes(D());
    if constexpr (count == 4) {
      return hn::LoadU(tag, rows);
    } else {
      const hn::Half<D> half;
      return hn::Combine(tag, load_fours(half, rows + count / 2 * columns, columns),
                         load_fours(half, rows, columns));
    }
  }
#endif

  /// Turns a vector's worth of rows into a framed vector per column. Returns their squared norms.
  hn::Vec<Tag<float>> frame_rows(const float* HWY_RESTRICT rows, float* HWY_RESTRICT out) const {
    const Tag<float> tag;
    const std::size_t columns = shape_.columns;
    const float* HWY_RESTRICT const centre = float_centre_.data();
    const auto scale = hn::Set(tag, wide_ ? 1.0F : static_cast<float>(scale_));
    auto norms = hn::Zero(tag);
    auto odd_norms = hn::Zero(tag);
    const auto frame = [&](std::size_t column, auto values, auto& sums) HWY_ATTR {
      values = hn::Mul(hn::Sub(values, hn::Set(tag, centre[column])), scale);
      hn::Store(values, tag, out + column * tile_rows);
      sums = hn::MulAdd(values, values, sums);
    };
    std::size_t column = 0;
#if HWY_TARGET != HWY_SCALAR
    for (; column + 4 <= columns; column += 4) {
      // As much of the next tile as this step takes of the present one.
      for (std::size_t line = 0; line < 4 * lanes; line += 16) {
        __builtin_prefetch(rows + tile_rows * columns + column * lanes + line, 0, 2);
      }
      const auto load = [&](std::size_t row) HWY_ATTR {
        return load_fours(tag, rows + row * columns + column, columns);
      };
      const auto even_low = hn::InterleaveLower(tag, load(0), load(2));
      const auto even_high = hn::InterleaveUpper(tag, load(0), load(2));
      const auto odd_low = hn::InterleaveLower(tag, load(1), load(3));
      const auto odd_high = hn::InterleaveUpper(tag, load(1), load(3));
      frame(column, hn::InterleaveLower(tag, even_low, odd_low), norms);
      frame(column + 1, hn::InterleaveUpper(tag, even_low, odd_low), odd_norms);
      frame(column + 2, hn::InterleaveLower(tag, even_high, odd_high), norms);
      frame(column + 3, hn::InterleaveUpper(tag, even_high, odd_high), odd_norms);
    }
#endif
    const Tag<std::int32_t> index_tag;
    const auto starts =
        hn::Mul(hn::Iota(index_tag, 0), hn::Set(index_tag, static_cast<int>(columns)));
    for (; column < columns; ++column)
      frame(column, hn::GatherIndex(tag, rows + column, starts), norms);
    return hn::Add(norms, odd_norms);
  }

  RowShape shape_;
  const std::byte* bytes_;
  WideRows wide_rows_;
  bool wide_;
  double scale_;
  const double* centre_;
  std::vector<float> float_centre_;
  std::vector<float> floats_;
  std::vector<double> doubles_;
  RowTile<float> tile_;
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

/// Scores are ⌊‖c‖² / 2⌋ − x · c, exactly. Only the way to float32 and back rounds.
struct Int16Arithmetic {
  using Word = std::int32_t;
  using Vector = hn::Vec<Tag<Word>>;
  static constexpr Word infinity = std::numeric_limits<Word>::max();

  ScoreError error = ScoreError::of(8, 4);

  /// Given intrinsics, GCC copies the sums or multiplies ahead, and runs out of registers.
  static HWY_INLINE Vector multiply_add(Vector row, Vector centroid, Vector sum) {
#if HWY_TARGET <= HWY_AVX3_DL
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(row.raw), "v"(centroid.raw));
#else
    Vector product;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(product.raw)
        : "v"(row.raw), "v"(centroid.raw));
#endif
    return sum;
  }
  static HWY_INLINE float distance_of(Word score, ShadowTerms row) {
    return 2 * static_cast<float>(score) + row.squared_norm;
  }
  static HWY_INLINE Word score_of(float distance, ShadowTerms row) {
    const float score = (distance - row.squared_norm) / 2;
    // A choice between the two would become masked stores, which AMD cores are slow at.
    return static_cast<Word>(detail::lesser(score, 2e9F)) | (score < 2e9F ? 0 : infinity);
  }
};

HWY_INLINE void round_to_int16(const RowTile<float>& floats, float scale,
                               RowTile<std::int32_t>& tile) {
  const Tag<float> tag;
  const Tag<std::int32_t> word_tag;
  const auto scales = hn::Set(tag, scale);
  // Adding this rounds to an integer, which is then the low half of the sum's bits.
  const auto rounder = hn::Set(tag, 0x1.8p23F);
  const float* HWY_RESTRICT const values = floats.words.get();
  std::int32_t* HWY_RESTRICT const words = tile.words.get();
  const std::size_t steps = tile.steps;
  HWY_ALIGN std::array<float, tile_rows> true_norms;
  for (std::size_t row = 0; row < tile_rows; row += lanes) {
    auto norm = hn::Zero(word_tag);
    auto even_error = hn::Zero(tag);
    auto odd_error = hn::Zero(tag);
    const auto round = [&](std::size_t column, auto& error) HWY_ATTR {
      const auto value = hn::Load(tag, &values[column * tile_rows + row]);
      const auto sum = hn::MulAdd(value, scales, rounder);
      const auto lost = hn::MulSub(value, scales, hn::Sub(sum, rounder));
      error = hn::MulAdd(lost, lost, error);
      return hn::BitCast(word_tag, sum);
    };
    for (std::size_t step = 0; step < steps; ++step) {
      const auto word = hn::Or(hn::And(round(2 * step, even_error), hn::Set(word_tag, 0xffff)),
                               hn::ShiftLeft<16>(round(2 * step + 1, odd_error)));
      hn::Store(word, word_tag, &words[step * tile_rows + row]);
      norm = Int16Arithmetic::multiply_add(word, word, norm);
    }
    hn::Store(hn::ConvertTo(tag, norm), tag, &tile.squared_norms[row]);
    const auto error = hn::MulAdd(hn::Load(tag, &floats.errors[row]), scales,
                                  hn::Sqrt(hn::Add(even_error, odd_error)));
    hn::Store(hn::Mul(error, hn::Set(tag, 1.001F)), tag, &tile.errors[row]);
    hn::Store(hn::Mul(hn::Load(tag, &floats.squared_norms[row]), hn::Mul(scales, scales)), tag,
              &true_norms[row]);
  }
  tile.drop_longer_than(CpuTable::int16_norm, true_norms);
}

#endif

}  // namespace starmeans::kmeans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
