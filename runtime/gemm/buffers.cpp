#include "runtime/gemm/buffers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "codelets/portable.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/inventory.hpp"

namespace starmeans::gemm {

Buffers::Buffers(const Schedule& schedule, Pace pace, std::size_t ahead)
    : pace_(pace), ahead_(ahead) {
  for (const Role role : {of_a, of_b, of_c}) {
    for (int rank = 0; rank < schedule.ranks(); ++rank) {
      const auto most = schedule.buffered(role, rank, pace).packed_at<char>(nullptr);
      rooms_[role] = std::max(rooms_[role], most.lines() * stride_for(most.line_length()));
    }
    starts_[role + 1] = starts_[role] + slots(role) * rooms_[role];
  }
}

std::size_t Buffers::size_of_turn() const { return std::reduce(rooms_.begin(), rooms_.end()); }

/// Lines that lie a power of two apart would compete for a few sets of the cache.
std::size_t Buffers::stride_for(std::size_t length) {
  return length < 256 ? length : round_up<std::size_t>(length, 32) + 16;
}

Means gather_means(Runtime& runtime, const Parameters& parameters) {
  const Ranks& ranks = runtime.ranks();
  const std::vector<Means> all =
      ranks.gather(Means{runtime.gpus() > 0 && parameters.cpu_share != 1,
                         static_cast<std::size_t>(runtime.cpu_workers()), host_budget(ranks)});
  return {std::ranges::any_of(all, &Means::uses_gpus),
          std::ranges::max(all, {}, &Means::cores).cores,
          std::ranges::min(all, {}, &Means::free_bytes).free_bytes};
}

Buffers plan_buffers(const Ranks& ranks, const Schedule& schedule, const Means& means,
                     std::size_t element_bytes) {
  const auto [uses_gpus, cores, free_bytes] = means;
  std::size_t bytes = 0;
  for (const bool for_gpus : {uses_gpus, false}) {
    const Pace pace = schedule.pace(for_gpus, cores);
    const Buffers buffers(schedule, pace, pace.by_panels && !uses_gpus ? 2 : 1);
    const std::size_t in_post = ranks.host_size() < ranks.size() ? 2 * buffers.size_of_turn() : 0;
    bytes = (buffers.size() + in_post) * element_bytes;
    if (bytes <= free_bytes) return buffers;
  }
  throw InputError(
      fmt::format("a rank needs {} bytes for the bands of the others, and has {} free; use fewer "
                  "ranks on each host, or more hosts",
                  bytes, free_bytes));
}

}  // namespace starmeans::gemm
