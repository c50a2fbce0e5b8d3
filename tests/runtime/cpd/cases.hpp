#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/cpd/cpd.hpp"
#include "tests/reference/cpd.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {

using reference::CpModel;
using reference::SparseTensor;
using Factors = std::vector<std::vector<double>>;

inline constexpr cpd::Storage all_storages[] = {cpd::Storage::coo, cpd::Storage::csr,
                                                cpd::Storage::csf};
inline constexpr cpd::Exchange all_exchanges[] = {
    cpd::Exchange::point_to_point, cpd::Exchange::all_to_all, cpd::Exchange::embedded};

/// Low indices are far more common, so it has long slices, empty slices and duplicates.
SparseTensor skewed_tensor(std::vector<std::uint64_t> sizes, std::size_t count);
Factors random_factors(std::span<const std::uint64_t> sizes, unsigned rank);

/// This rank's nonzeros. The shares are unequal, and with several ranks the first has none.
cpd::TensorView own_share(const SparseTensor& tensor);

struct Decomposition {
  cpd::Result result;
  CpModel model;  ///< Whole on every rank.
};

/// Collective. `start` may be empty.
Decomposition decompose(const SparseTensor& tensor, const Factors& start,
                        cpd::Parameters parameters);

/// Compares fits and factors, and lambda relative to its size.
void expect_near(const CpModel& model, const CpModel& expected, double tolerance = 1e-9);

}  // namespace starmeans::test
