#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "tests/support/inputs.hpp"

/// Other people's data, read where it lies. Collective: if one rank lacks a file, none gets it.
namespace starmeans::test {

/// In the folder STARMEANS_TEST_DATA. Not collective.
std::string public_path(const std::string& name);

/// The leading columns of such a CSV file, which has no header.
std::optional<Matrix> public_csv(const std::string& name, std::size_t columns);

/// The 60,000 training images, from the folder STARMEANS_FASHION_MNIST.
std::optional<Matrix> fashion_mnist();

}  // namespace starmeans::test
