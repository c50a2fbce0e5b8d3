#include <cstdint>

#include "codelets/collective/combine.hpp"
#include "codelets/cuda.cuh"

namespace starmeans::collective {
namespace {

/// What a thread loads at once.
template <class T>
struct alignas(16) Pack {
  static constexpr std::size_t size = 16 / sizeof(T);
  T values[size];
};

template <Operator Operation, class T>
__global__ void combine(const __grid_constant__ Combination job, std::size_t packs) {
  for (std::size_t index = thread_index(); index < packs; index += thread_count()) {
    Pack<T> result = static_cast<const Pack<T>*>(job.sources[0])[index];
    for (std::size_t source = 1; source < job.source_count; ++source) {
      const Pack<T> next = static_cast<const Pack<T>*>(job.sources[source])[index];
#pragma unroll
      for (std::size_t lane = 0; lane < Pack<T>::size; ++lane) {
        result.values[lane] = fold<Operation>(result.values[lane], next.values[lane]);
      }
    }
    for (std::size_t target = 0; target < job.target_count; ++target) {
      static_cast<Pack<T>*>(job.targets[target])[index] = result;
    }
  }
  for (std::size_t index = packs * Pack<T>::size + thread_index(); index < job.count;
       index += thread_count()) {
    combine_element<Operation, T>(job, index);
  }
}

template <Operator Operation, class T>
struct Launch {
  static void run(Gpu gpu, const Combination& job) {
    const auto is_aligned = [](const void* address) {
      return reinterpret_cast<std::uintptr_t>(address) % sizeof(Pack<T>) == 0;
    };
    const bool aligned =
        std::all_of(&job.sources[0], &job.sources[0] + job.source_count, is_aligned) &&
        std::all_of(&job.targets[0], &job.targets[0] + job.target_count, is_aligned);
    const std::size_t packs = aligned ? job.count / Pack<T>::size : 0;
    launch(gpu, grid_for(gpu, aligned ? packs : job.count), combine<Operation, T>, job, packs);
  }
};

}  // namespace

void combine_on_gpu(Gpu gpu, const Combination& combination) { dispatch<Launch>(combination, gpu); }

}  // namespace starmeans::collective
