#include "tests/runtime/gemm/matrices.hpp"

#include <cblas.h>

#include <cmath>
#include <limits>
#include <random>

#include "codelets/blas.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

/// Row-major, by `convert`.
template <class Wide, class T, class Convert>
std::vector<Wide> widened(Matrix<T> matrix, Convert convert) {
  std::vector<Wide> values(matrix.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = convert(Wide{matrix(index / matrix.columns, index % matrix.columns)});
  }
  return values;
}

std::vector<long double> product_of(const std::vector<long double>& a,
                                    const std::vector<long double>& b, Shape shape) {
  std::vector<long double> c(shape.m * shape.n);
  for (std::size_t index = 0; index < c.size(); ++index) {
    long double sum = 0;
    for (std::size_t inner = 0; inner < shape.k; ++inner) {
      sum += a[index / shape.n * shape.k + inner] * b[inner * shape.n + index % shape.n];
    }
    c[index] = sum;
  }
  return c;
}

std::vector<double> product_of(const std::vector<double>& a, const std::vector<double>& b,
                               Shape shape) {
  std::vector<double> c(shape.m * shape.n);
  if (shape.empty()) return c;
  const auto m = static_cast<blasint>(shape.m);
  const auto n = static_cast<blasint>(shape.n);
  const auto k = static_cast<blasint>(shape.k);
  STARMEANS_BLAS(cblas_dgemm)(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a.data(), k,
                              b.data(), n, 0, c.data(), n);
  return c;
}

bool is_same(long double left, long double right) {
  return left == right || (std::isnan(left) && std::isnan(right));
}

}  // namespace

template <class T>
Owned<T>::Owned(std::size_t rows, std::size_t columns, Order order, std::size_t gap)
    : layout{nullptr, rows, columns, order} {
  layout.stride = layout.line_length() + gap;
  values.assign(layout.lines() * layout.stride, guard);
}

template <class T>
Matrix<T> Owned<T>::view() {
  layout.data = values.data();
  return layout;
}

template <class T>
bool Owned<T>::gaps_are_intact() {
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (index % layout.stride >= layout.line_length() && values[index] != guard) return false;
  }
  return true;
}

template <class T>
void Owned<T>::randomize(std::uint64_t seed) {
  runtime().parallel_for(layout.lines(), [&](std::size_t line) {
    std::minstd_rand random(std::mt19937_64(seed << 32 | line)());
    std::normal_distribution<T> normal;
    for (std::size_t at = 0; at < layout.line_length(); ++at) {
      values[line * layout.stride + at] = normal(random);
    }
  });
}

template <class T>
void Owned<T>::scale(double row_range, double column_range, std::uint64_t seed) {
  const auto factors = [&](std::size_t count, double range) {
    std::mt19937_64 random(seed);
    std::vector<T> all(count);
    for (T& factor : all) {
      factor = static_cast<T>(std::exp2(range * std::uniform_real_distribution(-1.0, 1.0)(random)));
    }
    return all;
  };
  const std::vector<T> of_row = factors(layout.rows, row_range);
  const std::vector<T> of_column = factors(layout.columns, column_range);
  const Matrix<T> matrix = view();
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (std::size_t column = 0; column < matrix.columns; ++column) {
      matrix(row, column) *= of_row[row] * of_column[column];
    }
  }
}

template <class T>
void Owned<T>::make_positive() {
  for (T& value : values) value = std::abs(value);
}

std::vector<Orders> all_orders() {
  std::vector<Orders> all(8);
  for (unsigned bits = 0; bits < 8; ++bits) {
    all[bits] = {Order(bits & 1), Order(bits >> 1 & 1), Order(bits >> 2), bits % 3};
  }
  return all;
}

template <class T>
Operands<T>::Operands(Shape shape, Orders orders)
    : a(shape.m, shape.k, orders.a, orders.gap),
      b(shape.k, shape.n, orders.b, orders.gap),
      c(shape.m, shape.n, orders.c, orders.gap) {
  a.randomize(1);
  b.randomize(2);
  c.randomize(3);
  const auto ranks = static_cast<std::size_t>(runtime().ranks().size());
  const auto rank = static_cast<std::size_t>(runtime().ranks().rank());
  rows = gemm::even_part(shape.m, ranks, rank);
  columns = gemm::even_part(shape.n, ranks, rank);
  slab = gemm::even_part(shape.k, ranks, rank);
}

template <class T>
gemm::Result Operands<T>::multiply(const gemm::Parameters& parameters) {
  const bool in_slabs = parameters.cut == gemm::Cut::slabs;
  const gemm::Product<T> own{static_cast<T>(parameters.alpha),
                             in_slabs ? a.view().column_band(slab) : a.view().row_band(rows),
                             in_slabs ? b.view().row_band(slab) : b.view().column_band(columns),
                             static_cast<T>(parameters.beta), c.view().column_band(columns)};
  if (!maker) return result = gemm::multiply(runtime(), own.a, own.b, own.c, parameters);
  maker(own);
  return result;
}

template <class T>
testing::AssertionResult Operands<T>::matches_reference(const gemm::Parameters& parameters) {
  using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;
  Owned<T> old = c;
  multiply(parameters);
  const Shape shape{a.layout.rows, columns.count, parameters.alpha == 0 ? 0 : a.layout.columns};
  const auto product = [&](auto convert) {
    return product_of(widened<Wide>(a.view(), convert),
                      widened<Wide>(b.view().column_band(columns), convert), shape);
  };
  const std::vector<Wide> sums = product([](Wide value) { return value; });
  const std::vector<Wide> sizes = product([](Wide value) { return std::abs(value); });
  const Wide roundings = static_cast<Wide>(shape.k + 2) * std::numeric_limits<T>::epsilon() / 2;
  const Wide alpha = static_cast<T>(parameters.alpha);
  const Wide beta = static_cast<T>(parameters.beta);
  for (std::size_t row = 0; row < c.layout.rows; ++row) {
    for (std::size_t column = 0; column < c.layout.columns; ++column) {
      Wide expected = old.view()(row, column);
      Wide tolerance = 0;
      if (column >= columns.first && column < columns.end()) {
        const std::size_t index = row * shape.n + column - columns.first;
        const Wide kept = beta == 0 ? 0 : beta * expected;
        expected = alpha * sums[index] + kept;
        tolerance = roundings / (1 - roundings) * (std::abs(alpha) * sizes[index] + std::abs(kept));
      }
      const T found = c.view()(row, column);
      if (std::isfinite(expected) ? std::abs(found - expected) <= tolerance
                                  : is_same(found, expected)) {
        continue;
      }
      return testing::AssertionFailure()
             << "C(" << row << ", " << column << ") of " << shape.m << " x " << c.layout.columns
             << " x " << shape.k << " is " << found << ", not " << expected;
    }
  }
  if (!c.gaps_are_intact()) return testing::AssertionFailure() << "a gap of C was written";
  return testing::AssertionSuccess();
}

Errors sampled_errors(Operands<float>& operands) {
  const Matrix<float> a = operands.a.view();
  const Matrix<float> b = operands.b.view();
  const Matrix<float> c = operands.c.view();
  std::vector<double> errors(2000);
  runtime().parallel_for(errors.size(), [&](std::size_t sample) {
    std::mt19937_64 random(sample);
    const std::size_t row = random() % c.rows;
    const std::size_t column = random() % c.columns;
    double sum = 0;
    double size = 0;
    for (std::size_t inner = 0; inner < a.columns; ++inner) {
      const double term = double{a(row, inner)} * b(inner, column);
      sum += term;
      size += std::abs(term);
    }
    errors[sample] = std::abs(c(row, column) - sum) / size;
  });
  Errors all;
  for (const double error : errors) {
    all.typical += error * error / static_cast<double>(errors.size());
    all.worst = std::max(all.worst, error);
  }
  all.typical = std::sqrt(all.typical);
  return all;
}

template struct Owned<float>;
template struct Owned<double>;
template struct Operands<float>;
template struct Operands<double>;

}  // namespace starmeans::test
