#include "tests/runtime/cpd/cases.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <utility>

#include "runtime/kmeans/random.hpp"

namespace starmeans::test {

SparseTensor skewed_tensor(std::vector<std::uint64_t> sizes, std::size_t count) {
  SparseTensor tensor{std::move(sizes)};
  const kmeans::Random random(count);
  for (std::uint64_t draw = 0; tensor.values.size() < count;) {
    for (const std::uint64_t size : tensor.sizes) {
      const double place = std::pow(random.uniform(draw++), 3);
      tensor.indices.push_back(static_cast<std::uint32_t>(place * static_cast<double>(size)));
    }
    tensor.values.push_back(4 * random.uniform(draw++) - 1);
  }
  return tensor;
}

Factors random_factors(std::span<const std::uint64_t> sizes, unsigned rank) {
  Factors factors;
  for (const std::uint64_t size : sizes) {
    const kmeans::Random random(factors.size() + 100);
    std::vector<double>& factor = factors.emplace_back();
    while (factor.size() < size * rank) factor.push_back(random.uniform(factor.size()) - 0.4);
  }
  return factors;
}

cpd::TensorView own_share(const SparseTensor& tensor) {
  const Ranks& ranks = runtime().ranks();
  const auto first_of = [&](std::size_t rank) -> std::size_t {
    const std::size_t size = ranks.size();
    if (size == 1) return rank * tensor.values.size();
    return tensor.values.size() * (rank * rank - rank) / (size * size - size);
  };
  const std::size_t first = first_of(ranks.rank());
  const std::size_t count = first_of(ranks.rank() + 1) - first;
  const std::size_t order = tensor.sizes.size();
  return {tensor.sizes, std::span(tensor.indices).subspan(first * order, count * order),
          std::span(tensor.values).subspan(first, count)};
}

Decomposition decompose(const SparseTensor& tensor, const Factors& start,
                        cpd::Parameters parameters) {
  parameters.start.assign(start.begin(), start.end());
  cpd::Result result = cpd::decompose(runtime(), own_share(tensor), parameters);
  CpModel model{{}, result.lambda, result.fits};
  for (const cpd::FactorRows& rows : result.factors) {
    model.factors.push_back(runtime().ranks().join(rows.values.span()));
  }
  return {std::move(result), std::move(model)};
}

void expect_near(const CpModel& model, const CpModel& expected, double tolerance) {
  const auto misses = [&](const std::vector<double>& own, const std::vector<double>& other,
                          bool relative) {
    if (own.size() != other.size()) return own.size() + other.size();
    std::size_t count = 0;
    for (std::size_t at = 0; at < own.size(); ++at) {
      if (!(std::abs(own[at] - other[at]) <= tolerance * (relative ? other[at] : 1))) ++count;
    }
    return count;
  };
  EXPECT_EQ(misses(model.fits, expected.fits, false), 0U)
      << "the last fit is " << model.fits.back() << ", not " << expected.fits.back();
  EXPECT_EQ(misses(model.lambda, expected.lambda, true), 0U);
  for (std::size_t mode = 0; mode < expected.factors.size(); ++mode) {
    EXPECT_EQ(misses(model.factors.at(mode), expected.factors[mode], false), 0U) << "mode " << mode;
  }
}

}  // namespace starmeans::test
