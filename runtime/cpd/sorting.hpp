#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/core/runtime.hpp"
#include "runtime/cpd/tensor.hpp"

/// Reorders one rank's nonzeros, on all its cores.
namespace starmeans::cpd {

/// Calls `work(first, end)` on ranges that cover `count` nonzeros.
template <class Work>
void for_ranges(Runtime& runtime, std::size_t count, Work work) {
  constexpr std::size_t size = std::size_t{1} << 18;
  runtime.parallel_for((count + size - 1) / size, [&](std::size_t index) {
    work(index * size, std::min(count, (index + 1) * size));
  });
}

/// A stable sort by each of `modes` in turn, so that the last one leads.
void sort_by(Runtime& runtime, Tensor& tensor, std::span<const unsigned> modes);

/// Orders the nonzeros by their `groups`, and returns how many each has.
std::vector<std::uint64_t> group_by(Runtime& runtime, Tensor& tensor,
                                    std::span<const std::int32_t> groups, std::size_t group_count);

/// Adds each nonzero to the one before if their first `modes` indices are equal, and returns how
/// many it so removed.
std::size_t merge_duplicates(Runtime& runtime, Tensor& sorted, unsigned modes);

}  // namespace starmeans::cpd
