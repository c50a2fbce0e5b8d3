#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "runtime/collective/comparison.hpp"
#include "runtime/collective/layout.hpp"

/// Descriptions to test, and the plain meaning of any description.
namespace starmeans::test {

using Random = std::mt19937_64;
using Words = std::vector<std::uint64_t>;
/// By rank, and then by buffer.
using Contents = std::vector<std::vector<Words>>;

/// From 0 to `count` - 1.
inline int draw(Random& random, std::size_t count) { return static_cast<int>(random() % count); }

/// A few steps of primitives with any sets, sizes, offsets and operators, some in place.
collective::Description random_description(Random& random, int ranks, std::size_t longest);

/// Any that suit one host.
collective::Settings random_settings(Random& random, int ranks, bool on_gpu);

/// Every element gets a hash of its place and of `seed`. A sum of such words thus stands for the
/// set of its terms, and shows any that is missing, misplaced or counted twice.
Contents symbols_for(const collective::Description& description, std::uint64_t seed = 0);

std::uint64_t fold(collective::Operator operation, std::uint64_t left, std::uint64_t right);

/// One primitive after another, with no plan.
Contents interpret(const collective::Description& description, Contents contents);

}  // namespace starmeans::test
