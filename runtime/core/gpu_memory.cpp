#include "runtime/core/gpu_memory.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "codelets/portable.hpp"
#include "runtime/core/huge_page.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/starpu_api.hpp"

namespace starmeans {

Pin pin_for_writing(Runtime& runtime, std::span<std::byte> memory) {
  if (runtime.gpus() == 0 || memory.size() < huge_page) return {};
  if (is_pinned(&memory.front())) return Pin(memory);
  // This leaves the contents alone, so transfers may be under way. Pinning faults in what it
  // misses.
  runtime.parallel_for(ceil_div(memory.size(), huge_page), [&](std::size_t index) {
    madvise(&memory[index * huge_page], std::min(huge_page, memory.size() - index * huge_page),
            MADV_POPULATE_WRITE);
  });
  return Pin(memory);
}

#if STARMEANS_CUDA

OnDevice::OnDevice(int gpu) {
  cudaGetDevice(&previous_);
  cudaSetDevice(machine().gpu(gpu).device);
}

OnDevice::~OnDevice() { cudaSetDevice(previous_); }

bool is_pinned(const std::byte* address) {
  cudaPointerAttributes attributes{};
  return cudaPointerGetAttributes(&attributes, address) == cudaSuccess &&
         attributes.type == cudaMemoryTypeHost && attributes.devicePointer == address;
}

namespace {

/// This rank's part of the device's free bytes.
std::size_t free_share(int gpu) {
  const OnDevice device(gpu);
  std::size_t free = 0;
  std::size_t total = 0;
  cudaMemGetInfo(&free, &total);
  return free / static_cast<std::size_t>(machine().gpu(gpu).sharers);
}

}  // namespace

void limit_shared_gpus() {
  for (int index = 0; index < std::ssize(machine().gpus); ++index) {
    GpuWorker& gpu = machine().gpus[index];
    if (gpu.sharers == 1) continue;
    // The limit itself is fixed at start-up, before the other ranks' contexts exist.
    const starpu_ssize_t room = starpu_memory_get_available(gpu.memory_node);
    gpu.withheld_bytes =
        std::max<starpu_ssize_t>(room - static_cast<starpu_ssize_t>(free_share(index)), 0);
    starpu_memory_allocate(gpu.memory_node, gpu.withheld_bytes, STARPU_MEMORY_OVERFLOW);
  }
}

std::size_t gpu_budget(const Runtime& /*runtime*/, int gpu) {
  const unsigned node = machine().gpu(gpu).memory_node;
  // Between calls, all that StarPU holds is buffers that it frees on demand.
  const std::size_t share = free_share(gpu) + starpu_memory_get_used(node);
  const starpu_ssize_t limit = starpu_memory_get_total(node);
  const std::size_t most = (limit > 0 ? std::min(share, static_cast<std::size_t>(limit)) : share) -
                           machine().gpu(gpu).withheld_bytes;
  // Small arrays come from chunks of 32 MiB, which are never quite full.
  constexpr std::size_t chunks = std::size_t{64} << 20;
  return most - std::min(most, most / 20 + chunks);
}

Pin::Pin(std::span<const std::byte> memory) {
  if (machine().gpus.empty() || machine().on_caller || memory.empty()) return;
  const OnDevice device(0);
  if (!is_pinned(&memory.front())) {
    void* const start = const_cast<std::byte*>(memory.data());
    constexpr unsigned flags = cudaHostRegisterPortable | cudaHostRegisterMapped;
    if (cudaHostRegister(start, memory.size(), flags) == cudaSuccess ||
        cudaHostRegister(start, memory.size(), flags | cudaHostRegisterReadOnly) == cudaSuccess) {
      registration_ = {start, cudaHostUnregister};
    }
  }
  holds_ = is_pinned(&memory.front()) && is_pinned(&memory.back());
  cudaGetLastError();
}

#else

OnDevice::OnDevice(int /*gpu*/) {}

OnDevice::~OnDevice() = default;

void limit_shared_gpus() {}

std::size_t gpu_budget(const Runtime& /*runtime*/, int /*gpu*/) { return 0; }

bool is_pinned(const std::byte* /*address*/) { return false; }

Pin::Pin(std::span<const std::byte> /*memory*/) {}

#endif

}  // namespace starmeans
