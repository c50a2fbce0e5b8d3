#include "codelets/cpd/lap.hpp"
#include "codelets/cuda.cuh"

namespace starmeans::cpd {
namespace {

__global__ void lap(unsigned phase, std::uint64_t* clock) {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  Lap::record(phase, clock, now);
}

}  // namespace

void Lap::cuda(Gpu gpu, unsigned phase, std::span<std::uint64_t> clock) {
  launch(gpu, {1, 1}, lap, phase, clock.data());
}

}  // namespace starmeans::cpd
