#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "runtime/collective/comparison.hpp"
#include "runtime/collective/layout.hpp"
#include "tests/support/runtime.hpp"

/// Descriptions to test, and the plain meaning of any description.
namespace starmeans::test {

using Random = std::mt19937_64;
using Words = std::vector<std::uint64_t>;
/// By rank, and then by buffer.
using Contents = std::vector<std::vector<Words>>;

inline int rank() { return runtime().ranks().rank(); }
inline int ranks() { return runtime().ranks().size(); }

/// From 0 to `count` - 1.
inline int draw(Random& random, std::size_t count) { return static_cast<int>(random() % count); }

/// A few steps of primitives with any sets, sizes, offsets and operators, some in place.
collective::Description random_description(Random& random, int ranks, std::size_t longest);

/// What each standard collective must carry between two equal hosts of `per_host` ranks, if the
/// largest buffer has `bytes`.
inline std::size_t least_between_two_hosts(int standard, std::size_t bytes, int per_host) {
  const std::array halves = {2, 2, 1, 1, 2, 2, 2 * per_host, 4};
  return halves[standard] * bytes / 2;
}

/// Any that suit one host.
collective::Settings random_settings(Random& random, int ranks, bool on_gpu);

/// Every element gets a hash of its place and of `seed`. A sum of such words thus stands for the
/// set of its terms, and shows any that is missing, misplaced or counted twice.
Contents symbols_for(const collective::Description& description, std::uint64_t seed = 0);

std::uint64_t fold(collective::Operator operation, std::uint64_t left, std::uint64_t right);

/// One primitive after another, with no plan.
Contents interpret(const collective::Description& description, Contents contents);

}  // namespace starmeans::test
