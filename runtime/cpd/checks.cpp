#include "runtime/cpd/checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "codelets/collective/sparse_rows.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/inventory.hpp"
#include "runtime/cpd/sorting.hpp"

namespace starmeans::cpd {
namespace {

template <class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (!condition) throw InputError(fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// What a rank needs for each row of a mode, used or not: its share of the result, the row's place,
/// and with other ranks the slice's count.
double bytes_per_row(const Ranks& ranks, unsigned rank) {
  return 8.0 * rank / ranks.size() + (ranks.size() > 1 ? 16 : 4);
}

void check_parameters(const Parameters& parameters) {
  require(parameters.rank >= 1 && parameters.rank <= max_rank, "the rank is {}, not from 1 to {}",
          parameters.rank, max_rank);
  require(parameters.max_iter >= 1, "max_iter is 0; it must be at least 1");
  require(parameters.tol >= 0, "tol is {}; it must be at least 0", parameters.tol);
  require(parameters.dtype == Dtype::float64 || parameters.dtype == Dtype::float32,
          "dtype must be float64 or float32");
  require(parameters.tuning.batch_nonzeros >= min_batch_nonzeros,
          "batch_nonzeros is {}; it must be at least {}", parameters.tuning.batch_nonzeros,
          min_batch_nonzeros);
}

void check_shape(const Ranks& ranks, TensorView tensor, const Parameters& parameters) {
  const std::size_t order = tensor.sizes.size();
  const std::size_t count = tensor.values.size();
  require(order >= min_order && order <= max_order, "the tensor has {} modes, not from {} to {}",
          order, min_order, max_order);
  require(tensor.indices.size() == count * order, "{} values of {} modes need {} indices, not {}",
          count, order, count * order, tensor.indices.size());
  require(count <= max_nonzeros, "rank {} has {} nonzeros, more than {}; use more ranks",
          ranks.rank(), count, max_nonzeros);
  const RowFormat format{parameters.dtype, parameters.rank};
  double bytes = 0;
  for (const std::uint64_t size : tensor.sizes) {
    require(size >= 1 && size <= max_size, "a mode has {} rows, not from 1 to {}", size, max_size);
    const std::uint64_t used = std::min<std::uint64_t>(size / ranks.size(), count);
    bytes += static_cast<double>(size) * bytes_per_row(ranks, parameters.rank) +
             static_cast<double>(used * format.lines() * sizeof(Line));
  }
  const auto budget = static_cast<double>(host_budget(ranks));
  require(bytes <= budget,
          "factors of {} rows and {} columns need {:.1f} GB on each rank, which has {:.1f} GB; "
          "number the indices without gaps, or lower the rank",
          fmt::join(tensor.sizes, " + "), parameters.rank, bytes / 1e9, budget / 1e9);
}

void check_nonzeros(Runtime& runtime, TensorView tensor) {
  const std::size_t order = tensor.sizes.size();
  const int rank = runtime.ranks().rank();
  for_ranges(runtime, tensor.values.size(), [&](std::size_t first, std::size_t end) {
    for (std::size_t at = first; at < end; ++at) {
      if (!(std::abs(tensor.values[at]) <= max_magnitude)) {
        require(false,
                "nonzero {} of rank {} is {}; values must be finite and at most {:g} in size", at,
                rank, tensor.values[at], max_magnitude);
      }
      for (std::size_t mode = 0; mode < order; ++mode) {
        if (tensor.indices[at * order + mode] < tensor.sizes[mode]) continue;
        require(false, "nonzero {} of rank {} has index {} in mode {}, which has {} rows", at, rank,
                tensor.indices[at * order + mode], mode + 1, tensor.sizes[mode]);
      }
    }
  });
}

void check_start(TensorView tensor, const Parameters& parameters) {
  if (parameters.start.empty()) return;
  require(parameters.start.size() == tensor.sizes.size(), "the start has {} factors for {} modes",
          parameters.start.size(), tensor.sizes.size());
  std::vector<bool> is_live(parameters.rank, true);
  for (std::size_t mode = 0; mode < tensor.sizes.size(); ++mode) {
    const std::span<const double> factor = parameters.start[mode];
    require(factor.size() == tensor.sizes[mode] * parameters.rank,
            "the start of mode {} has {} values, not {} rows of {}", mode + 1, factor.size(),
            tensor.sizes[mode], parameters.rank);
    // The first mode is updated before anything reads it.
    std::vector<bool> stays_live(parameters.rank, mode == 0);
    for (std::size_t at = 0; at < factor.size(); ++at) {
      require(std::abs(factor[at]) <= max_magnitude,
              "row {} of the start of mode {} holds {}; it must be finite and at most {:g}",
              at / parameters.rank, mode + 1, factor[at], max_magnitude);
      if (factor[at] != 0) stays_live[at % parameters.rank] = is_live[at % parameters.rank];
    }
    is_live = stays_live;
    require(std::ranges::count(is_live, true) > 0,
            "by mode {}, every component of the start has a column of zeros, and would stay zero",
            mode + 1);
  }
}

void check_distribution(const Ranks& ranks, TensorView tensor, const Distribution& distribution) {
  const auto check_ranks = [&](std::span<const std::int32_t> list, std::uint64_t count,
                               const std::string& name) {
    require(list.size() == count, "{} has {} entries, not {}", name, list.size(), count);
    for (const std::int32_t rank : list) {
      require(rank >= 0 && rank < ranks.size(), "{} names rank {}, but the job has {} ranks", name,
              rank, ranks.size());
    }
  };
  if (distribution.nonzero_ranks) {
    check_ranks(*distribution.nonzero_ranks, tensor.values.size(), "nonzero_ranks");
  }
  const std::size_t order = tensor.sizes.size();
  for (const auto* lists : {&distribution.owners, &distribution.positions}) {
    require(lists->empty() || lists->size() == order, "{} has {} lists for {} modes",
            lists == &distribution.owners ? "owners" : "positions", lists->size(), order);
  }
  for (std::size_t mode = 0; mode < distribution.owners.size(); ++mode) {
    check_ranks(distribution.owners[mode], tensor.sizes[mode], fmt::format("owners[{}]", mode));
  }
  for (std::vector<std::int32_t> positions : distribution.positions) {
    check_ranks(positions, ranks.size(), "a list of positions");
    std::ranges::sort(positions);
    const auto twice = std::ranges::adjacent_find(positions);
    if (twice != positions.end()) require(false, "rank {} has two positions in one mode", *twice);
  }
}

/// Ranks that differ in these would wait for one another for ever.
void check_agreement(const Ranks& ranks, TensorView tensor, const Parameters& parameters) {
  const Distribution& distribution = parameters.distribution;
  std::uint64_t positions = 0;
  for (const std::vector<std::int32_t>& list : distribution.positions) {
    for (const std::int32_t rank : list) positions = positions * 1000003 + rank + 1;
  }
  std::array<std::uint64_t, 8 + max_order> terms{
      parameters.rank,
      parameters.max_iter,
      std::bit_cast<std::uint64_t>(parameters.tol),
      parameters.seed,
      static_cast<std::uint64_t>(parameters.dtype),
      distribution.nonzero_ranks.has_value(),
      distribution.exchange ? static_cast<std::uint64_t>(*distribution.exchange) + 1 : 0,
      positions};
  std::ranges::copy(tensor.sizes, terms.end() - max_order);
  const auto all = ranks.gather(terms);
  const auto odd = std::ranges::find_if(all, [&](const auto& other) { return other != all[0]; });
  require(odd == all.end(), "ranks 0 and {} were given different sizes or parameters",
          odd - all.begin());
}

}  // namespace

std::uint64_t most_rows(const Ranks& ranks, unsigned rank) {
  return std::min(max_size, static_cast<std::uint64_t>(static_cast<double>(host_budget(ranks)) /
                                                       bytes_per_row(ranks, rank)));
}

void check_job(Runtime& runtime, TensorView tensor, const Parameters& parameters) {
  const Ranks& ranks = runtime.ranks();
  check_parameters(parameters);
  check_shape(ranks, tensor, parameters);
  check_nonzeros(runtime, tensor);
  check_start(tensor, parameters);
  check_distribution(ranks, tensor, parameters.distribution);
  check_agreement(ranks, tensor, parameters);
  const std::vector<std::size_t> counts = ranks.gather(tensor.values.size());
  require(std::ranges::max(counts) > 0, "the tensor has no nonzeros");
}

void check_room(const Ranks& ranks, const Tensor& share, const Parameters& parameters) {
  // The least that the storage can take, so that no job is refused that would have fitted.
  const Storage storage = parameters.tuning.storage.value_or(Storage::csf);
  const unsigned indices =
      storage == Storage::csf ? 1 : share.order() - (storage == Storage::csr ? 1 : 0);
  const double bytes = static_cast<double>(share.count()) * share.order() *
                       static_cast<double>(4UL * indices + size_of(parameters.dtype));
  const auto budget = static_cast<double>(host_budget(ranks));
  require(bytes <= budget,
          "{} nonzeros need at least {:.1f} GB more on a rank that has {:.1f} GB; use more hosts",
          share.count(), bytes / 1e9, budget / 1e9);
}

}  // namespace starmeans::cpd
