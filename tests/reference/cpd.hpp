#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

/// CP-ALS as a textbook has it, in long double, sharing nothing with the library.
namespace starmeans::reference {

struct SparseTensor {
  std::vector<std::uint64_t> sizes;
  std::vector<std::uint32_t> indices{};
  std::vector<double> values{};
};

struct CpModel {
  std::vector<std::vector<double>> factors;  ///< Row-major, with unit columns.
  std::vector<double> lambda{};
  std::vector<double> fits{};
};

/// 1 − ‖X − model‖/‖X‖.
double cp_fit(const SparseTensor& tensor, const CpModel& model);

/// No product of Gram matrices may be singular.
CpModel cp_als(const SparseTensor& tensor, std::vector<std::vector<double>> start,
               unsigned iterations);

}  // namespace starmeans::reference
