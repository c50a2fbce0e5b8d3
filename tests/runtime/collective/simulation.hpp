#pragma once

#include <string>

#include "tests/runtime/collective/cases.hpp"

/// Plans run on symbols, without MPI. Each function returns what went wrong, or nothing.
namespace starmeans::test {

/// The moves in their order. Each must also be one that its level's transport can make.
std::string simulate_moves(const collective::Description& description,
                           const collective::Topology& topology,
                           const collective::Settings& settings);

/// The ranks' programs, in a random order that only their flags restrict.
std::string simulate_programs(const collective::Description& description,
                              const collective::Topology& topology,
                              const collective::Settings& settings, Random& random);

}  // namespace starmeans::test
