#pragma once

#include <cstddef>
#include <span>

#include "codelets/cpd/storage.hpp"

/// The small matrices of the model, which every rank keeps alike. Factors are never normalised in
/// memory: the norms of their columns are kept here, and folded into the weights of the next solve.
namespace starmeans::cpd {

/// Where the parts of the state lie in an array of doubles, which starts as zeros.
struct ModelShape {
  RowFormat format;
  unsigned order = 0;

  [[nodiscard]] std::size_t rank() const { return format.columns; }
  [[nodiscard]] std::size_t size() const { return rank() * (1 + order * (1 + rank())); }

  template <class T>
  [[nodiscard]] std::span<T> lambda(std::span<T> state) const {
    return state.first(rank());
  }
  /// One over the norm of each column as it is stored, or 0 for a column of zeros.
  template <class T>
  [[nodiscard]] std::span<T> scales(std::span<T> state, unsigned mode) const {
    return state.subspan(rank() * (1 + mode), rank());
  }
  /// Of the unit columns.
  template <class T>
  [[nodiscard]] std::span<T> gram(std::span<T> state, unsigned mode) const {
    return state.subspan(rank() * (1 + order + mode * rank()), rank() * rank());
  }
};

/// The weights for Solve: the pseudo-inverse of the elementwise product of the other modes' Gram
/// matrices, scaled so that the new columns have norms near 1.
struct Invert {
  static constexpr auto name = "cpd_invert";
  using Operands = std::tuple<ModelShape, unsigned, Modify<double>, Write<Line>>;

  static Cost cost(ModelShape shape, auto...) {
    return {.flops = shape.rank() * shape.rank() * shape.rank()};
  }
  static void cpu(ModelShape shape, unsigned mode, std::span<double> state,
                  std::span<Line> weights);
};

/// Takes in the Gram matrix and the squared column norms of a mode's new factor, over all ranks.
struct Absorb {
  static constexpr auto name = "cpd_absorb";
  using Operands = std::tuple<ModelShape, unsigned, Read<double>, Read<double>, Modify<double>>;

  static void cpu(ModelShape shape, unsigned mode, std::span<const double> gram,
                  std::span<const double> squares, std::span<double> state);
};

/// 1 − ‖X − model‖/‖X‖, from ‖X‖² and the inner product of the two.
double fit_of(ModelShape shape, std::span<const double> state, double squared_norm, double inner);

}  // namespace starmeans::cpd
