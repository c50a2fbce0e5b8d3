#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "codelets/gemm/matrix.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/stopwatch.hpp"

namespace starmeans::bench {

/// The median of at least `repeats` runs. A run of under a second first warms up, and is repeated
/// until a tenth of a second has passed.
template <class Work>
double median_seconds(unsigned repeats, const Work& work) {
  std::vector<double> runs;
  const auto run = [&] {
    const Stopwatch stopwatch;
    work();
    runs.push_back(stopwatch.seconds());
  };
  run();
  if (runs.front() < 1) runs.clear();
  for (const Stopwatch all; runs.size() < repeats || all.seconds() < 0.1;) run();
  std::ranges::sort(runs);
  return runs[runs.size() / 2];
}

/// Spoils some entries of C, lets `work` make the product, and throws unless they are then right.
template <class T, class Work>
double verified(const gemm::Product<T>& product, const Work& work) {
  const auto for_samples = [&](const auto& visit) {
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): both passes must agree.
    for (int sample = 0; sample < 32; ++sample) {
      const std::size_t row = random() % product.c.rows;
      visit(row, random() % product.c.columns);
    }
  };
  for_samples([&](std::size_t row, std::size_t column) {
    product.c(row, column) = std::numeric_limits<T>::quiet_NaN();
  });
  const double seconds = work();
  for_samples([&](std::size_t row, std::size_t column) {
    long double sum = 0;
    long double size = 0;
    for (std::size_t inner = 0; inner < product.a.columns; ++inner) {
      const auto term = static_cast<long double>(product.a(row, inner)) * product.b(inner, column);
      sum += term;
      size += std::abs(term);
    }
    // The signs are random, so the error does not grow beyond a few roundings of the size.
    if (!(std::abs(product.c(row, column) - sum) <= 8 * std::numeric_limits<T>::epsilon() * size)) {
      throw Error("a product is wrong");
    }
  });
  return seconds;
}

}  // namespace starmeans::bench
