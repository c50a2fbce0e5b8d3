#include "codelets/cpd/model.hpp"

#include <lapacke.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <vector>

#include "codelets/blas.hpp"

namespace starmeans::cpd {
namespace {

using Matrix = std::vector<double>;

void multiply(std::span<double> product, std::span<const double> factor) {
  std::ranges::transform(product, factor, product.begin(), std::multiplies{});
}

/// Fails unless every eigenvalue is sure to be above `least`.
bool invert_by_cholesky(Matrix& matrix, int size, double least) {
  if (STARMEANS_BLAS(LAPACKE_dpotrf)(LAPACK_COL_MAJOR, 'L', size, matrix.data(), size) != 0 ||
      STARMEANS_BLAS(LAPACKE_dpotri)(LAPACK_COL_MAJOR, 'L', size, matrix.data(), size) != 0) {
    return false;
  }
  double trace = 0;
  for (int row = 0; row < size; ++row) {
    trace += matrix[row * size + row];
    for (int column = 0; column < row; ++column) {
      matrix[row * size + column] = matrix[column * size + row];
    }
  }
  return trace * least < 1;
}

/// Of a symmetric matrix, taking eigenvalues up to `least` for zero.
Matrix pseudo_inverse(Matrix matrix, int size, double least) {
  Matrix inverse = matrix;
  if (invert_by_cholesky(inverse, size, least)) return inverse;
  std::vector<double> values(size);
  if (STARMEANS_BLAS(LAPACKE_dsyevd)(LAPACK_COL_MAJOR, 'V', 'L', size, matrix.data(), size,
                                     values.data()) != 0) {
    throw std::runtime_error("the factors overflowed; use float64, or another start");
  }
  std::ranges::fill(inverse, 0);
  for (int k = 0; k < size; ++k) {
    if (values[k] <= least) continue;
    const double* const vector = &matrix[k * size];
    for (int row = 0; row < size; ++row) {
      const double share = vector[row] / values[k];
      for (int column = 0; column < size; ++column) {
        inverse[row * size + column] += share * vector[column];
      }
    }
  }
  return inverse;
}

}  // namespace

void Invert::cpu(ModelShape shape, unsigned mode, std::span<double> state,
                 std::span<Line> weights) {
  const std::size_t rank = shape.rank();
  Matrix product(rank * rank, 1);
  std::vector<double> scales(rank, 1);
  for (unsigned other = 0; other < shape.order; ++other) {
    if (other == mode) continue;
    multiply(product, shape.gram(state, other));
    multiply(scales, shape.scales(state, other));
  }
  // The new columns are divided by the last lambda, which Absorb then multiplies by their norms.
  // Where there is none yet, they keep the size of the MTTKRP.
  const std::span<double> lambda = shape.lambda(state);
  for (std::size_t column = 0; column < rank; ++column) {
    if (lambda[column] == 0) lambda[column] = scales[column];
  }
  std::ranges::fill(weights, Line{});
  shape.format.with_type([&]<class T>(T) {
    // The diagonal is 1. Dropping an eigenvalue e costs the model about √e, and keeping it costs
    // epsilon / e in rounding; here the two are equal.
    const double least = std::pow(double{std::numeric_limits<T>::epsilon()}, 2.0 / 3);
    const Matrix inverse = pseudo_inverse(product, static_cast<int>(rank), least);
    const std::size_t width = shape.format.width();
    auto* const out = reinterpret_cast<T*>(weights.data());
    for (std::size_t column = 0; column < rank; ++column) {
      if (scales[column] == 0) continue;
      for (std::size_t row = 0; row < rank; ++row) {
        out[row * width + column] =
            static_cast<T>(scales[row] * inverse[row * rank + column] / lambda[column]);
      }
      out[rank * width + column] = static_cast<T>(scales[column] * lambda[column]);
    }
  });
}

void Absorb::cpu(ModelShape shape, unsigned mode, std::span<const double> gram,
                 std::span<const double> squares, std::span<double> state) {
  const std::size_t rank = shape.rank();
  const std::span<double> scales = shape.scales(state, mode);
  for (std::size_t column = 0; column < rank; ++column) {
    const double norm = std::sqrt(squares[column]);
    scales[column] = norm == 0 ? 0 : 1 / norm;
    shape.lambda(state)[column] *= norm;
  }
  const std::span<double> unit = shape.gram(state, mode);
  for (std::size_t at = 0; at < unit.size(); ++at) {
    unit[at] = gram[at] * scales[at / rank] * scales[at % rank];
  }
}

double fit_of(ModelShape shape, std::span<const double> state, double squared_norm, double inner) {
  const std::size_t rank = shape.rank();
  Matrix product(rank * rank, 1);
  for (unsigned mode = 0; mode < shape.order; ++mode) multiply(product, shape.gram(state, mode));
  const std::span<const double> lambda = shape.lambda(state);
  double model = 0;
  for (std::size_t at = 0; at < product.size(); ++at) {
    model += lambda[at / rank] * product[at] * lambda[at % rank];
  }
  // Rounding can take a perfect fit's residual below zero.
  return 1 - std::sqrt(std::abs(squared_norm - 2 * inner + model) / squared_norm);
}

}  // namespace starmeans::cpd
