#include "codelets/collective/words.hpp"
#include "codelets/cuda.cuh"

namespace starmeans {
namespace {

/// Many addends of few words would leave one thread a long chain of loads.
constexpr std::size_t addends_per_thread = 8;

__global__ void add_words(WordRange range, std::size_t items,
                          const std::uint64_t* __restrict__ from, std::uint64_t* __restrict__ to) {
  for (std::size_t item = thread_index(); item < items; item += thread_count()) {
    const std::size_t word = items == range.count ? item : item % range.count;
    const std::size_t first = items == range.count ? 0 : item / range.count * addends_per_thread;
    std::uint64_t sum = 0;
#pragma unroll
    for (std::size_t addend = first; addend < first + addends_per_thread; ++addend) {
      sum += addend < range.addends ? from[addend * range.count + word] : 0;
    }
    atomic_add(to[word], sum);
  }
}

}  // namespace

void fill_on_gpu(Gpu gpu, std::span<std::byte> bytes, unsigned char value) {
  check(cudaMemsetAsync(bytes.data(), value, bytes.size(), gpu.stream));
}

void AddWords::cuda(Gpu gpu, WordRange range, std::span<const std::uint64_t> from,
                    std::span<std::uint64_t> to) {
  const std::size_t items = range.count * ceil_div(range.addends, addends_per_thread);
  launch(gpu, grid_for(gpu, items), add_words, range, items, from.data(), to.data());
}

}  // namespace starmeans
