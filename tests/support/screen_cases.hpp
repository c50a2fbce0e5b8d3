#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "tests/support/problem.hpp"

/// The problems that every route to a label must get right.
namespace starmeans::test {

struct Case {
  std::string name;
  std::function<Problem()> make;
};

inline void PrintTo(const Case& tested, std::ostream* out) { *out << tested.name; }
inline std::string case_name(const testing::TestParamInfo<Case>& info) { return info.param.name; }

/// Rows, columns and clusters on both sides of every tile and vector size.
std::vector<Case> odd_shapes();

/// Enough rows for each GPU block to take several tiles.
std::vector<Case> tall_shapes();

/// Inputs on which a float16, float32 or int16 product picks the wrong centroid.
std::vector<Case> adversarial_inputs();

/// Long rows between two short centroids, which are 2^`longer_bits` times as long as the rest. All
/// of them round to float16 by nearly half a step, in the direction that favours the wrong one.
Problem short_centroids(std::size_t columns, std::size_t k, int longer_bits);

}  // namespace starmeans::test
