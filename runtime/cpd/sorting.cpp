#include "runtime/cpd/sorting.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "codelets/portable.hpp"

namespace starmeans::cpd {
namespace {

/// More buckets than 2^11 would not keep their ends in the cache.
constexpr unsigned most_digit_bits = 11;

/// Equal ranges of the nonzeros, a few for each core.
struct Chunks {
  std::size_t total;
  std::size_t size;

  Chunks(const Runtime& runtime, std::size_t count)
      : total(count),
        size(std::max<std::size_t>(count / (4 * (runtime.cpu_workers() + 1)) + 1, 1U << 14)) {}
  [[nodiscard]] std::size_t count() const { return ceil_div(total, size); }

  template <class Work>
  void each(Runtime& runtime, Work work) const {
    runtime.parallel_for(count(), [&](std::size_t chunk) {
      work(chunk, chunk * size, std::min(total, (chunk + 1) * size));
    });
  }
};

/// A call to memcpy would cost more than the copy.
void copy_indices(const std::uint32_t* from, std::size_t order, std::uint32_t* to) {
  for (std::size_t mode = 0; mode + 2 < order; mode += 2) std::memcpy(to + mode, from + mode, 8);
  std::memcpy(to + order - 2, from + order - 2, 8);
}

/// Bits of one word for each nonzero.
struct Digit {
  const std::uint32_t* words;
  std::size_t stride;
  unsigned shift;
  std::uint32_t mask;

  std::size_t operator()(std::size_t at) const { return words[at * stride] >> shift & mask; }
};

/// One pass of a counting sort. Returns the sizes of the buckets.
std::vector<std::uint64_t> scatter(Runtime& runtime, const Tensor& from, Digit digit,
                                   std::size_t buckets, Tensor& to) {
  const Chunks chunks(runtime, from.count());
  std::vector<std::vector<std::uint32_t>> places(chunks.count());
  chunks.each(runtime, [&, digit](std::size_t chunk, std::size_t first, std::size_t end) {
    places[chunk].resize(buckets);
    std::uint32_t* const counts = places[chunk].data();
    for (std::size_t at = first; at < end; ++at) ++counts[digit(at)];
  });
  std::vector<std::uint64_t> sizes(buckets);
  std::uint32_t next = 0;
  for (std::size_t bucket = 0; bucket < buckets; ++bucket) {
    for (std::vector<std::uint32_t>& own : places) {
      sizes[bucket] += own[bucket];
      next += std::exchange(own[bucket], next);
    }
  }
  chunks.each(runtime, [&](std::size_t chunk, std::size_t first, std::size_t end) {
    const Digit bucket_of = digit;
    const std::size_t order = from.order();
    const TensorView in = from.view();
    std::uint32_t* const indices = to.indices.data();
    double* const values = to.values.data();
    std::uint32_t* const own = places[chunk].data();
    for (std::size_t at = first; at < end; ++at) {
      const std::size_t place = own[bucket_of(at)]++;
      copy_indices(&in.indices[at * order], order, indices + place * order);
      values[place] = in.values[at];
    }
  });
  return sizes;
}

}  // namespace

void sort_by(Runtime& runtime, Tensor& tensor, std::span<const unsigned> modes) {
  if (tensor.count() == 0) return;
  Tensor spare = Tensor::with_room(tensor.sizes, tensor.count());
  for (const unsigned mode : modes) {
    const auto bits = static_cast<unsigned>(std::bit_width(tensor.sizes[mode] - 1));
    const unsigned digit_bits = ceil_div(bits, std::max(1U, ceil_div(bits, most_digit_bits)));
    for (unsigned shift = 0; shift < bits; shift += digit_bits) {
      const Digit digit{&tensor.indices[mode], tensor.order(), shift, (1U << digit_bits) - 1};
      scatter(runtime, tensor, digit, std::size_t{1} << digit_bits, spare);
      std::swap(tensor, spare);
    }
  }
}

std::vector<std::uint64_t> group_by(Runtime& runtime, Tensor& tensor,
                                    std::span<const std::int32_t> groups, std::size_t group_count) {
  Tensor grouped = Tensor::with_room(tensor.sizes, tensor.count());
  const Digit group{reinterpret_cast<const std::uint32_t*>(groups.data()), 1, 0, ~0U};
  std::vector<std::uint64_t> sizes = scatter(runtime, tensor, group, group_count, grouped);
  tensor = std::move(grouped);
  return sizes;
}

std::size_t merge_duplicates(Runtime& runtime, Tensor& sorted, unsigned modes) {
  const std::size_t order = sorted.order();
  const auto repeats = [indices = sorted.indices.data(), order, modes](std::size_t at) {
    if (at == 0) return false;
    std::uint32_t differences = 0;
    for (std::size_t mode = 0; mode < modes; ++mode) {
      differences |= indices[at * order + mode] ^ indices[(at - 1) * order + mode];
    }
    return differences == 0;
  };
  const Chunks chunks(runtime, sorted.count());
  std::vector<std::size_t> places(chunks.count() + 1);
  chunks.each(runtime, [&](std::size_t chunk, std::size_t first, std::size_t end) {
    std::size_t distinct = 0;
    for (std::size_t at = first; at < end; ++at) distinct += repeats(at) ? 0 : 1;
    places[chunk + 1] = distinct;
  });
  std::partial_sum(places.begin(), places.end(), places.begin());
  const std::size_t removed = sorted.count() - places.back();
  if (removed == 0) return 0;

  Tensor merged = Tensor::with_room(sorted.sizes, places.back());
  chunks.each(runtime, [&](std::size_t chunk, std::size_t at, std::size_t end) {
    // A run of duplicates belongs to the chunk in which it begins.
    while (at < end && repeats(at)) ++at;
    for (std::size_t place = places[chunk]; at < end; ++place) {
      copy_indices(&sorted.indices[at * order], order, &merged.indices[place * order]);
      double sum = sorted.values[at];
      for (++at; at < sorted.count() && repeats(at); ++at) sum += sorted.values[at];
      merged.values[place] = sum;
    }
  });
  sorted = std::move(merged);
  return removed;
}

}  // namespace starmeans::cpd
