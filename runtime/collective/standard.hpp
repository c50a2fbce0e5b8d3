#pragma once

#include "runtime/collective/description.hpp"

/// The eight usual collectives. Each adds its primitives to a description, so they compose. A
/// *block* is what one rank gives or gets; blocks lie in rank order.
namespace starmeans::collective {

/// `to` may be `from`, here and in `reduce` and `all_reduce`.
void broadcast(Description& description, int root, Slice from, Slice to, std::size_t count);
void reduce(Description& description, int root, Slice from, Slice to, std::size_t count,
            Operator operation = Operator::sum);
void gather(Description& description, int root, Slice from, Slice to, std::size_t block);
void scatter(Description& description, int root, Slice from, Slice to, std::size_t block);
void all_gather(Description& description, Slice from, Slice to, std::size_t block);
void reduce_scatter(Description& description, Slice from, Slice to, std::size_t block,
                    Operator operation = Operator::sum);
void all_to_all(Description& description, Slice from, Slice to, std::size_t block);

/// A reduce-scatter, a fence and an all-gather. Every rank gets the same bits.
void all_reduce(Description& description, Slice from, Slice to, std::size_t count,
                Operator operation = Operator::sum);

}  // namespace starmeans::collective
