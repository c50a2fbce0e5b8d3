#include "codelets/collective/combine.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "codelets/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codelets/collective/combine.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace starmeans::collective::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t cache_line = 64;

template <Operator Operation, class T>
struct Vectorised {
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;

  static HWY_INLINE Vector fold_lanes(Vector left, Vector right) {
    if constexpr (Operation == Operator::sum) {
      return hn::Add(left, right);
    } else if constexpr (std::is_integral_v<T>) {
      return Operation == Operator::min ? hn::Min(left, right) : hn::Max(left, right);
    } else {
      const auto right_wins =
          Operation == Operator::min ? hn::Lt(right, left) : hn::Lt(left, right);
      return hn::IfThenElse(hn::Or(right_wins, hn::IsNaN(right)), right, left);
    }
  }

  static std::size_t line_offset(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) % cache_line;
  }

  static void run(const Combination& given) {
    const Combination job = given;  // No store can alias this copy.
    const Tag tag;
    const std::size_t lanes = hn::Lanes(tag);
    const std::size_t head =
        std::min(job.count, (cache_line - line_offset(job.targets[0])) % cache_line / sizeof(T));
    std::size_t index = 0;
    for (; index < head; ++index) combine_element<Operation, T>(job, index);

    for (; index + 2 * lanes <= job.count; index += 2 * lanes) {
      const T* from = static_cast<const T*>(job.sources[0]) + index;
      Vector low = hn::LoadU(tag, from);
      Vector high = hn::LoadU(tag, from + lanes);
      for (std::size_t source = 1; source < job.source_count; ++source) {
        from = static_cast<const T*>(job.sources[source]) + index;
        low = fold_lanes(low, hn::LoadU(tag, from));
        high = fold_lanes(high, hn::LoadU(tag, from + lanes));
      }
      for (std::size_t target = 0; target < job.target_count; ++target) {
        T* const to = static_cast<T*>(job.targets[target]) + index;
        // A whole line that bypasses the cache need not be read before it is written.
        if (job.bypass_cache && line_offset(to) == 0 && 2 * lanes * sizeof(T) >= cache_line) {
          hn::Stream(low, tag, to);
          hn::Stream(high, tag, to + lanes);
        } else {
          hn::StoreU(low, tag, to);
          hn::StoreU(high, tag, to + lanes);
        }
      }
    }
    for (; index < job.count; ++index) combine_element<Operation, T>(job, index);
    if (job.bypass_cache) hwy::FlushStream();
  }
};

void combine_vectors(const Combination& combination) { dispatch<Vectorised>(combination); }

}  // namespace starmeans::collective::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace starmeans::collective {

HWY_EXPORT(combine_vectors);

void combine_on_cpu(const Combination& combination) {
  if (combination.source_count > 1 || combination.bypass_cache) {
    HWY_DYNAMIC_DISPATCH(combine_vectors)(combination);
    return;
  }
  for (std::size_t target = 0; target < combination.target_count; ++target) {
    std::memmove(combination.targets[target], combination.sources[0],
                 combination.count * size_of(combination.scalar));
  }
}

}  // namespace starmeans::collective
#endif
