#include "tests/reference/cpd.hpp"

#include <cmath>
#include <map>
#include <utility>

namespace starmeans::reference {
namespace {

using Real = long double;
using Matrix = std::vector<Real>;

/// The elementwise product of the Gram matrices of all modes but `skipped`.
Matrix gram_product(const CpModel& model, std::size_t rank, std::size_t skipped) {
  Matrix product(rank * rank, 1);
  for (std::size_t mode = 0; mode < model.factors.size(); ++mode) {
    if (mode == skipped) continue;
    const std::vector<double>& factor = model.factors[mode];
    for (std::size_t at = 0; at < product.size(); ++at) {
      Real sum = 0;
      for (std::size_t row = 0; row < factor.size(); row += rank) {
        sum += Real{factor[row + at / rank]} * factor[row + at % rank];
      }
      product[at] *= sum;
    }
  }
  return product;
}

/// Solves x · matrix = row for each of `rows`, by Gauss-Jordan elimination on the columns.
void divide(Matrix& rows, Matrix matrix, std::size_t rank) {
  for (std::size_t pivot = 0; pivot < rank; ++pivot) {
    const Matrix line(matrix.begin() + pivot * rank, matrix.begin() + (pivot + 1) * rank);
    for (Matrix* target : {&rows, &matrix}) {
      for (Real* row = target->data(); row != target->data() + target->size(); row += rank) {
        const Real share = row[pivot] / line[pivot];
        for (std::size_t column = 0; column < rank; ++column) row[column] -= share * line[column];
        row[pivot] = share;
      }
    }
  }
}

}  // namespace

double cp_fit(const SparseTensor& tensor, const CpModel& model) {
  const std::size_t order = tensor.sizes.size();
  const std::size_t rank = model.lambda.size();
  std::map<std::vector<std::uint32_t>, Real> cells;
  for (std::size_t at = 0; at < tensor.values.size(); ++at) {
    const std::uint32_t* const indices = &tensor.indices[at * order];
    cells[{indices, indices + order}] += tensor.values[at];
  }
  Real norm = 0;
  Real residual = 0;
  for (const auto& [indices, value] : cells) {
    norm += value * value;
    residual += value * value;
    for (std::size_t column = 0; column < rank; ++column) {
      Real term = model.lambda[column];
      for (std::size_t mode = 0; mode < order; ++mode) {
        term *= model.factors[mode][indices[mode] * rank + column];
      }
      residual -= 2 * value * term;
    }
  }
  const Matrix grams = gram_product(model, rank, order);
  for (std::size_t at = 0; at < grams.size(); ++at) {
    residual += grams[at] * model.lambda[at / rank] * model.lambda[at % rank];
  }
  return static_cast<double>(1 - std::sqrt(std::abs(residual) / norm));
}

CpModel cp_als(const SparseTensor& tensor, std::vector<std::vector<double>> start,
               unsigned iterations) {
  const std::size_t order = tensor.sizes.size();
  const std::size_t rank = start[0].size() / tensor.sizes[0];
  CpModel model{std::move(start), std::vector<double>(rank)};
  for (std::size_t step = 0; step < iterations * order; ++step) {
    const std::size_t mode = step % order;
    Matrix rows(tensor.sizes[mode] * rank);
    for (std::size_t at = 0; at < tensor.values.size(); ++at) {
      for (std::size_t column = 0; column < rank; ++column) {
        Real term = tensor.values[at];
        for (std::size_t other = 0; other < order; ++other) {
          if (other == mode) continue;
          term *= model.factors[other][tensor.indices[at * order + other] * rank + column];
        }
        rows[tensor.indices[at * order + mode] * rank + column] += term;
      }
    }
    divide(rows, gram_product(model, rank, mode), rank);
    for (std::size_t column = 0; column < rank; ++column) {
      Real squares = 0;
      for (std::size_t at = column; at < rows.size(); at += rank) squares += rows[at] * rows[at];
      model.lambda[column] = static_cast<double>(std::sqrt(squares));
      for (std::size_t at = column; at < rows.size(); at += rank) {
        model.factors[mode][at] = static_cast<double>(rows[at] / std::sqrt(squares));
      }
    }
    if (mode + 1 == order) model.fits.push_back(cp_fit(tensor, model));
  }
  return model;
}

}  // namespace starmeans::reference
