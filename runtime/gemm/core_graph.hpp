#pragma once

#include <deque>

#include "codelets/gemm/multiply.hpp"
#include "runtime/core/data.hpp"
#include "runtime/gemm/gemm.hpp"

namespace starmeans::gemm {

/// Submits blocks of a product to the cores, which work in place in the host's matrices.
template <class T>
class CoreGraph {
 public:
  /// `largest` bounds the shapes of the products.
  CoreGraph(std::size_t cores, Shape largest, Counts& counts);

  void begin(const Product<T>& product);

  /// Waits until C is complete.
  void finish();

  /// Returns when it is done.
  void add(const Sum<T>& sum);

 private:
  [[nodiscard]] Matrix<T> partial_sum(std::size_t panel);
  void wait();

  std::size_t cores_;
  Shape parts_;
  Counts& counts_;
  Product<T> product_;
  HostArray<T> partial_sums_;  ///< A copy of C for each part of the inner dimension but the first.
  std::deque<Data<std::byte>> running_;
};

}  // namespace starmeans::gemm
