#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "codelets/collective/scalar.hpp"
#include "codelets/operands.hpp"
#include "codelets/portable.hpp"

namespace starmeans::collective {

/// Folds the sources from left to right, element by element, and writes the result to every target.
/// With one source it is a copy. A target may be one of the sources, but not overlap it otherwise.
struct Combination {
  static constexpr std::size_t most_operands = 32;

  Scalar scalar;
  Operator operation;
  bool bypass_cache;  ///< Nothing will read the targets soon.
  std::size_t count;
  std::size_t source_count;
  std::size_t target_count;
  std::array<const void*, most_operands> sources;
  std::array<void*, most_operands> targets;
};

void combine_on_cpu(const Combination& combination);
void combine_on_gpu(Gpu gpu, const Combination& combination);

template <Operator Operation, class T>
STARMEANS_SHARED T fold(T left, T right) {
  if constexpr (Operation == Operator::sum) return static_cast<T>(left + right);
  const bool right_wins = Operation == Operator::min ? right < left : left < right;
  return right_wins || right != right ? right : left;  // NOLINT(misc-redundant-expression): NaN.
}

template <Operator Operation, class T>
STARMEANS_SHARED void combine_element(const Combination& combination, std::size_t index) {
  T value = static_cast<const T*>(combination.sources[0])[index];
  for (std::size_t source = 1; source < combination.source_count; ++source) {
    value = fold<Operation>(value, static_cast<const T*>(combination.sources[source])[index]);
  }
  for (std::size_t target = 0; target < combination.target_count; ++target) {
    static_cast<T*>(combination.targets[target])[index] = value;
  }
}

/// Calls `Kernel<Operation, T>::run(arguments..., combination)`.
template <template <Operator, class> class Kernel, class... Arguments>
void dispatch(const Combination& combination, Arguments... arguments) {
  with_type(combination.scalar, [&](auto value) {
    using T = decltype(value);
    // Unsigned sums wrap, and have the bits of signed ones.
    using Addend = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                               std::type_identity<T>>::type;
    if (combination.operation == Operator::sum) {
      Kernel<Operator::sum, Addend>::run(arguments..., combination);
    } else if (combination.operation == Operator::min) {
      Kernel<Operator::min, T>::run(arguments..., combination);
    } else {
      Kernel<Operator::max, T>::run(arguments..., combination);
    }
  });
}

}  // namespace starmeans::collective
