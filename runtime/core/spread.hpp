#pragma once

#include <cstddef>
#include <functional>

namespace starmeans {

/// A Spread. A task that calls it works too, and waits only for calls that have begun. The other
/// cores join in as tasks. If calls throw, it throws the error of the lowest index.
void spread_over_cores(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace starmeans
