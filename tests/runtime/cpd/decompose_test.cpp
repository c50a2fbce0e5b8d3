#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>

#include "tests/runtime/cpd/cases.hpp"

namespace starmeans::test {
namespace {

/// In every storage, and in batches that end inside slices and tiles.
void expect_reference(const SparseTensor& tensor, unsigned rank, Dtype dtype = Dtype::float64) {
  const Factors start = random_factors(tensor.sizes, rank);
  const CpModel expected = reference::cp_als(tensor, start, 2);
  for (const cpd::Storage storage : all_storages) {
    SCOPED_TRACE(testing::Message() << "order " << tensor.sizes.size() << ", rank " << rank
                                    << ", storage " << static_cast<int>(storage));
    const auto [result, model] =
        decompose(tensor, start,
                  {.rank = rank,
                   .max_iter = 2,
                   .dtype = dtype,
                   .tuning = {.storage = storage, .batch_nonzeros = 2500}});
    EXPECT_EQ(result.on_gpu, runtime().gpus() > 0);
    EXPECT_EQ(result.storages, std::vector(tensor.sizes.size(), storage));
    expect_near(model, expected, dtype == Dtype::float64 ? 1e-9 : 5e-3);
  }
}

TEST(Decompose, MatchesTheReferenceAtEveryOrder) {
  std::vector<std::uint64_t> sizes{301, 3, 2100};
  for (const std::uint64_t size : {17, 1, 6, 40, 2}) {
    expect_reference(skewed_tensor(sizes, 6000), 5);
    sizes.push_back(size);
  }
  expect_reference(skewed_tensor(sizes, 6000), 5);
}

TEST(Decompose, MatchesTheReferenceAtEveryWidth) {
  const SparseTensor tensor = skewed_tensor({150, 90, 203}, 4000);
  for (const unsigned rank : {1, 8, 16, 17, 32, 43, 75}) {
    expect_reference(tensor, rank);
    expect_reference(tensor, rank, Dtype::float32);
  }
}

TEST(Decompose, MatchesTheReferenceWithEveryInstructionSet) {
  if (runtime().gpus() > 0) GTEST_SKIP() << "the GPU does the work";
  const SparseTensor tensor = skewed_tensor({50, 40, 7, 60}, 3000);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    expect_reference(tensor, 19);
    expect_reference(tensor, 19, Dtype::float32);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Decompose, SumsSlicesThatSpanManyTiles) {
  const SparseTensor tensor = skewed_tensor({2, 3000, 5000}, 40'000);
  const Factors start = random_factors(tensor.sizes, 3);
  const CpModel expected = reference::cp_als(tensor, start, 1);
  for (const cpd::Storage storage : all_storages) {
    expect_near(
        decompose(tensor, start, {.rank = 3, .max_iter = 1, .tuning = {.storage = storage}}).model,
        expected);
  }
}

/// Each component has a few rows of each mode to itself, and shares some with the next.
SparseTensor planted(unsigned rank, CpModel& truth) {
  constexpr std::uint32_t size = 26;
  SparseTensor tensor{{size, size, size}};
  truth.factors = random_factors(tensor.sizes, rank);
  for (std::vector<double>& factor : truth.factors) {
    for (std::size_t at = 0; at < factor.size(); ++at) {
      const std::size_t first = 6 * (at % rank);
      factor[at] = at / rank >= first && at / rank < first + 8 ? factor[at] + 1 : 0;
    }
  }
  for (std::uint32_t cell = 0; cell < size * size * size; ++cell) {
    const std::uint32_t indices[] = {cell % size, cell / size % size, cell / size / size};
    double value = 0;
    for (unsigned column = 0; column < rank; ++column) {
      value += truth.factors[0][indices[0] * rank + column] *
               truth.factors[1][indices[1] * rank + column] *
               truth.factors[2][indices[2] * rank + column];
    }
    if (value == 0) continue;
    tensor.indices.insert(tensor.indices.end(), indices, indices + 3);
    tensor.values.push_back(value);
  }
  return tensor;
}

TEST(Decompose, RecoversAPlantedTensor) {
  constexpr unsigned rank = 4;
  CpModel truth;
  const SparseTensor tensor = planted(rank, truth);
  const auto [result, model] = decompose(tensor, {}, {.rank = rank, .max_iter = 200, .tol = 1e-7});
  EXPECT_TRUE(result.converged);
  EXPECT_GT(result.fit(), 1 - 1e-6);
  for (std::size_t mode = 0; mode < 3; ++mode) {
    for (unsigned wanted = 0; wanted < rank; ++wanted) {
      double squares = 0;
      std::vector<double> products(rank);
      for (std::size_t at = 0; at < truth.factors[mode].size(); ++at) {
        const double element = truth.factors[mode][at / rank * rank + wanted];
        squares += element * element / rank;
        products[at % rank] += element * model.factors[mode][at];
      }
      const double best = std::max(std::ranges::max(products), -std::ranges::min(products));
      EXPECT_NEAR(best / std::sqrt(squares), 1, 1e-9);
    }
  }
}

TEST(Decompose, SurvivesSingularGramMatrices) {
  for (const Dtype dtype : {Dtype::float64, Dtype::float32}) {
    // No product of two modes has as many rows as there are columns, so the fit is perfect.
    const SparseTensor tensor = skewed_tensor({3, 2, 4}, 200);
    const auto [result, model] = decompose(tensor, {}, {.rank = 16, .tol = 0, .dtype = dtype});
    const double tolerance = dtype == Dtype::float64 ? 1e-5 : 2e-2;
    EXPECT_NEAR(result.fit(), 1, tolerance);
    EXPECT_NEAR(reference::cp_fit(tensor, model), 1, tolerance);
  }
}

TEST(Decompose, SurvivesEqualAndZeroColumnsInTheStart) {
  const SparseTensor tensor = skewed_tensor({30, 20, 25}, 900);
  const Factors two = random_factors(tensor.sizes, 2);
  Factors four(3);
  for (std::size_t mode = 0; mode < 3; ++mode) {
    for (std::size_t at = 0; at < two[mode].size(); at += 2) {
      four[mode].insert(four[mode].end(), {two[mode][at], 0, two[mode][at + 1], two[mode][at]});
    }
  }
  const auto [result, model] = decompose(tensor, four, {.rank = 4, .max_iter = 2});
  EXPECT_NEAR(result.fit(), reference::cp_als(tensor, two, 2).fits.back(), 1e-9);
  EXPECT_NEAR(result.fit(), reference::cp_fit(tensor, model), 1e-9);
  EXPECT_EQ(result.lambda[1], 0);
}

TEST(Decompose, TakesValuesOfAnySizeInEitherType) {
  const SparseTensor tensor = skewed_tensor({30, 20, 25}, 900);
  const double fit = decompose(tensor, {}, {.rank = 3}).result.fit();
  for (const double scale : {1e99, 1e-300}) {
    SparseTensor scaled = tensor;
    for (double& value : scaled.values) value *= scale;
    const CpModel model = decompose(scaled, {}, {.rank = 3}).model;
    EXPECT_NEAR(model.fits.back(), fit, 1e-9);
    EXPECT_NEAR(reference::cp_fit(scaled, model), fit, 1e-9);
    EXPECT_NEAR(decompose(scaled, {}, {.rank = 3, .dtype = Dtype::float32}).result.fit(), fit,
                1e-4);
  }
}

TEST(Decompose, TakesAStartOfAnySize) {
  const SparseTensor tensor = skewed_tensor({30, 20, 25}, 900);
  Factors start = random_factors(tensor.sizes, 3);
  const CpModel expected = reference::cp_als(tensor, start, 2);
  for (double& element : start[1]) element *= 1e-170;
  for (double& element : start[2]) element *= 1e99;
  expect_near(decompose(tensor, start, {.rank = 3, .max_iter = 2}).model, expected);
}

TEST(Decompose, KeepsFloat32InRangeAtOrderEight) {
  const SparseTensor tensor = skewed_tensor(std::vector<std::uint64_t>(8, 50'000), 300);
  const double fit = decompose(tensor, {}, {.rank = 2, .tol = 0}).result.fit();
  EXPECT_GT(fit, 1e-3);
  EXPECT_NEAR(decompose(tensor, {}, {.rank = 2, .tol = 0, .dtype = Dtype::float32}).result.fit(),
              fit, 1e-4);
}

TEST(Decompose, StopsWhenTheFitSettles) {
  const SparseTensor tensor = skewed_tensor({30, 20, 25}, 900);
  const std::vector<double> all =
      decompose(tensor, {}, {.rank = 3, .max_iter = 40, .tol = 0}).result.fits;
  ASSERT_EQ(all.size(), 40U);
  const auto settled =
      std::ranges::adjacent_find(all, [](double a, double b) { return std::abs(a - b) < 1e-3; });
  const cpd::Result result = decompose(tensor, {}, {.rank = 3, .max_iter = 40, .tol = 1e-3}).result;
  EXPECT_TRUE(result.converged);
  EXPECT_EQ(std::ssize(result.fits), settled - all.begin() + 2);
  EXPECT_NE(decompose(tensor, {}, {.rank = 3, .max_iter = 1, .seed = 1}).result.fit(), all[0]);
}

TEST(DecomposeOnGpu, TakesTensorsLargerThanItsMemory) {
  if (!on_every_rank(runtime().gpus() > 0)) GTEST_SKIP() << "no GPU";
  const SparseTensor tensor = skewed_tensor({150, 90, 203, 30}, 60'000);
  const Factors start = random_factors(tensor.sizes, 6);
  const CpModel expected = reference::cp_als(tensor, start, 2);
  for (const cpd::Storage storage : all_storages) {
    const cpd::Tuning tuning{.storage = storage, .gpu_memory = 400'000, .batch_nonzeros = 3000};
    const auto [result, model] =
        decompose(tensor, start, {.rank = 6, .max_iter = 2, .tuning = tuning});
    EXPECT_TRUE(result.on_gpu);
    EXPECT_GT(result.resident_bytes, 0U);
    EXPECT_LT(result.resident_bytes, 400'000U);
    EXPECT_GT(result.stored_bytes, 400'000U);
    expect_near(model, expected);
  }
  const auto [result, model] =
      decompose(tensor, start, {.rank = 6, .max_iter = 2, .tuning = {.gpu_memory = 1000}});
  EXPECT_FALSE(result.on_gpu);
  expect_near(model, expected);
}

}  // namespace
}  // namespace starmeans::test
