#include "runtime/cpd/partition.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/collective/shuffle.hpp"
#include "runtime/cpd/sorting.hpp"
#include "runtime/kmeans/random.hpp"

namespace starmeans::cpd {
namespace {

std::uint64_t hash_of(std::span<const std::uint32_t> coordinates) {
  kmeans::Random random(0);
  for (const std::uint32_t index : coordinates) random = random.split(index);
  return random.bits(0);
}

/// Sends each nonzero to `rank_of(its number)`. `prepare` may then still change their modes.
template <class RankOf, class Prepare>
void deal(Runtime& runtime, Tensor& tensor, RankOf rank_of, Prepare prepare) {
  const Ranks& ranks = runtime.ranks();
  HostArray<std::int32_t> receivers(tensor.count());
  for_ranges(runtime, tensor.count(), [&](std::size_t first, std::size_t end) {
    for (std::size_t at = first; at < end; ++at) {
      receivers[at] = static_cast<std::int32_t>(rank_of(at));
    }
  });
  prepare();
  const Shuffle shuffle(ranks, group_by(runtime, tensor, receivers.span(), ranks.size()));
  tensor.indices = shuffle.move(tensor.indices.data(), tensor.order());
  tensor.values = shuffle.move(tensor.values.data());
}

/// Collective. The nonzeros before each slice of a mode, over all ranks, and then their total.
HostArray<std::uint64_t> slice_starts(const Ranks& ranks, const Tensor& tensor, unsigned mode) {
  HostArray<std::uint64_t> starts(tensor.sizes[mode] + 1);
  for (std::size_t at = 0; at < tensor.count(); ++at) ++starts[tensor.at(at)[mode] + 1];
  sum_counts(ranks, starts.span());
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

/// Gives each rank an equal run of one mode's slices. That mode's rows then need no copies, so it
/// is the one that could have had the most.
void deal_slices(Runtime& runtime, Tensor& tensor) {
  const auto size = static_cast<std::uint64_t>(runtime.ranks().size());
  unsigned mode = 0;
  HostArray<std::uint64_t> starts;
  std::uint64_t most_saved = 0;
  // Slices that would unbalance the ranks are cut, by hash so that duplicates stay together.
  const auto is_cut = [&](std::uint64_t count, std::uint64_t total) {
    return count * 16 * size > total;
  };
  for (unsigned candidate = 0; candidate < tensor.order(); ++candidate) {
    HostArray<std::uint64_t> own = slice_starts(runtime.ranks(), tensor, candidate);
    std::uint64_t saved = 0;
    for (std::size_t slice = 0; slice + 1 < own.size(); ++slice) {
      const std::uint64_t count = own[slice + 1] - own[slice];
      if (count > 0 && !is_cut(count, own.span().back())) saved += std::min(count, size) - 1;
    }
    if (candidate > 0 && saved <= most_saved) continue;
    mode = candidate;
    starts = std::move(own);
    most_saved = saved;
  }
  const std::uint64_t total = starts.span().back();
  const auto rank_of = [&](std::size_t at) {
    const std::size_t slice = tensor.at(at)[mode];
    const std::uint64_t count = starts[slice + 1] - starts[slice];
    const std::uint64_t within = is_cut(count, total) ? hash_of(tensor.at(at)) % count : count / 2;
    return (starts[slice] + within) * size / total;
  };
  deal(runtime, tensor, rank_of, [] {});
}

/// Keeps the first `modes` of the tensor, and adds `extra` as one more if there is any.
void reshape(Runtime& runtime, Tensor& tensor, unsigned modes,
             std::optional<std::span<const std::int32_t>> extra) {
  const std::size_t order = modes + (extra ? 1 : 0);
  HostArray<std::uint32_t> indices(tensor.count() * order);
  for_ranges(runtime, tensor.count(), [&](std::size_t first, std::size_t end) {
    for (std::size_t at = first; at < end; ++at) {
      std::ranges::copy(tensor.at(at).first(modes), &indices[at * order]);
      if (extra) indices[at * order + modes] = static_cast<std::uint32_t>((*extra)[at]);
    }
  });
  tensor.indices = std::move(indices);
  tensor.sizes.resize(order, static_cast<std::uint64_t>(runtime.ranks().size()));
}

/// Duplicates may have been given different ranks. They first meet at a rank that their coordinates
/// choose, and their sum goes to the lowest.
std::size_t deal_as_given(Runtime& runtime, Tensor& tensor, std::span<const std::int32_t> given) {
  const unsigned order = tensor.order();
  const auto size = static_cast<std::uint64_t>(runtime.ranks().size());
  deal(
      runtime, tensor, [&](std::size_t at) { return hash_of(tensor.at(at)) % size; },
      [&] { reshape(runtime, tensor, order, given); });
  std::vector<unsigned> modes(order + 1);
  std::iota(modes.rbegin(), modes.rend(), 0U);
  sort_by(runtime, tensor, modes);
  const std::size_t duplicates = merge_duplicates(runtime, tensor, order);
  deal(
      runtime, tensor, [&](std::size_t at) { return tensor.at(at).back(); },
      [&] { reshape(runtime, tensor, order, std::nullopt); });
  return duplicates;
}

}  // namespace

std::size_t partition(Runtime& runtime, Tensor& tensor, const Distribution& distribution) {
  if (runtime.ranks().size() == 1) return 0;
  if (distribution.nonzero_ranks) {
    return deal_as_given(runtime, tensor, *distribution.nonzero_ranks);
  }
  deal_slices(runtime, tensor);
  return 0;
}

}  // namespace starmeans::cpd
