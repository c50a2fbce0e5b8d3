#include "codelets/cpd/solve.hpp"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <vector>

#include "codelets/simd.hpp"
#undef HWY_WANT_AVX3_DL

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codelets/cpd/solve.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codelets/cpd/strip-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace starmeans::cpd::HWY_NAMESPACE {

/// Rows that stay in the first-level cache between the two products.
constexpr std::size_t block_rows = 64;

/// out[i][j] = Σ left[i × row_step + k × depth_step] · right[k][j], for k below `depth`. The
/// matrices are so narrow that a BLAS would spend longer on packing them than on multiplying.
template <class T>
struct Product {
  const T* left;
  std::size_t row_step;
  std::size_t depth_step;
  const T* right;
  T* out;
  std::size_t rows;  ///< Rounded up to a multiple of four, for which there must be room.
  std::size_t depth;
  std::size_t width;
  bool upper_only;  ///< What lies below the diagonal need not be written.
};

template <class S>
struct Multiply {
  using T = typename S::Element;
  static constexpr std::size_t together = S::vectors > 2 && HWY_MAX_BYTES < 64 ? 2 : 4;

  static void run(std::size_t column, const Product<T>& job) {
    const std::size_t rows = job.upper_only ? std::min(job.rows, column + S::elements) : job.rows;
    for (std::size_t row = 0; row < rows; row += together) {
      S sums[together];
      for (S& sum : sums) sum = S::all(0);
      const T* left = job.left + row * job.row_step;
      const T* right = job.right + column;
      for (std::size_t k = 0; k < job.depth; ++k) {
        const S strip = S::load(right + k * job.width);
        for (std::size_t one = 0; one < together; ++one) {
          sums[one].add_product(S::all(left[one * job.row_step + k * job.depth_step]), strip);
        }
      }
      T* const out = job.out + row * job.width + column;
      const std::size_t width = job.width;
      for (std::size_t one = 0; one < together; ++one) sums[one].store(out + one * width);
    }
  }
};

/// Moves a block's new rows in, and finds Σ old[i][j] · new[i][j] for each column.
template <class S>
struct Replace {
  using T = typename S::Element;

  static void run(std::size_t column, T* rows, const T* fresh, std::size_t count, std::size_t width,
                  T* products) {
    S sum = S::all(0);
    for (std::size_t at = column; at < count * width; at += width) {
      const S strip = S::load(fresh + at);
      sum.add_product(strip, S::load(rows + at));
      strip.store(rows + at);
    }
    sum.store(products + column);
  }
};

template <class T>
void solve_rows(RowFormat format, const T* weights, T* rows, std::size_t count, double* totals) {
  const std::size_t columns = format.columns;
  const std::size_t width = format.width();
  const auto memory = hwy::AllocateAligned<T>((2 * block_rows + width + 1) * width);
  T* const fresh = memory.get();
  T* const last_block = fresh + block_rows * width;
  T* const sums = last_block + block_rows * width;
  std::fill_n(sums, (width + 1) * width, T{0});
  for (std::size_t first = 0; first < count; first += block_rows) {
    const std::size_t size = std::min(block_rows, count - first);
    T* const block = rows + first * width;
    const T* source = block;
    if (size % 4 != 0) {
      std::fill_n(std::copy_n(block, size * width, last_block), (4 - size % 4) * width, T{0});
      source = last_block;
    }
    for_each_strip<Multiply, T>(
        format.lines(), Product<T>{source, width, 1, weights, fresh, size, columns, width, false});
    for_each_strip<Multiply, T>(format.lines(), Product<T>{fresh, 1, width, fresh, sums + width,
                                                           columns, size, width, true});
    for_each_strip<Replace, T>(format.lines(), block, fresh, size, width, sums);
    for (std::size_t at = 0; at < (columns + 1) * width; ++at) totals[at] += sums[at];
  }
}

/// `totals` gets a row of the columns' inner products, and then the Gram matrix's upper triangle.
void solve_piece(RowFormat format, const Line* weights, Line* rows, std::size_t count,
                 double* totals) {
  if (format.dtype == Dtype::float64) {
    solve_rows(format, reinterpret_cast<const double*>(weights), reinterpret_cast<double*>(rows),
               count, totals);
  } else {
    solve_rows(format, reinterpret_cast<const float*>(weights), reinterpret_cast<float*>(rows),
               count, totals);
  }
}

}  // namespace starmeans::cpd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace starmeans::cpd {

HWY_EXPORT(solve_piece);

void Solve::cpu(Spread spread, FactorRange range, std::span<const Line> weights,
                std::span<Line> factors, std::span<double> gram, std::span<double> squares,
                std::span<double> inner) {
  const RowFormat format = range.format;
  const std::size_t columns = format.columns;
  const std::size_t width = format.width();
  // Each piece has totals of its own, which one core adds up in order.
  const std::size_t most_pieces = std::clamp<std::size_t>((1U << 22) / (width * width), 16, 256);
  const std::size_t size = round_up<std::size_t>(range.count / most_pieces + 1, 1024);
  std::vector<std::vector<double>> totals(ceil_div(range.count, size));
  spread_ranges(spread, range.count, size, [&](std::size_t first, std::size_t end) {
    std::vector<double>& own = totals[first / size];
    own.resize((columns + 1) * width);
    HWY_DYNAMIC_DISPATCH(solve_piece)
    (format, weights.data(), &range.of(factors)[first * format.lines()], end - first, own.data());
  });
  std::vector<double> total((columns + 1) * width);
  for (const std::vector<double>& own : totals) {
    std::ranges::transform(total, own, total.begin(), std::plus{});
  }

  inner[0] = 0;
  for (std::size_t row = 0; row < columns; ++row) {
    for (std::size_t column = row; column < columns; ++column) {
      gram[row * columns + column] = gram[column * columns + row] =
          total[(row + 1) * width + column];
    }
    squares[row] = gram[row * columns + row];
    format.with_type([&]<class T>(T) {
      inner[0] += total[row] * reinterpret_cast<const T*>(weights.data())[columns * width + row];
    });
  }
}

}  // namespace starmeans::cpd
#endif
