#include "runtime/collective/device.hpp"

#include "runtime/core/error.hpp"

#if STARMEANS_CUDA

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <bit>

#include "runtime/core/gpu_memory.hpp"
#include "runtime/core/machine.hpp"

namespace starmeans::collective {
namespace {

/// Also clears the error, which a later launch would take for its own.
bool succeeded(cudaError_t status) { return status == cudaSuccess || (cudaGetLastError(), false); }

void require(cudaError_t status, std::string_view action) {
  if (succeeded(status)) return;
  throw Error(fmt::format("CUDA could not {}: {}", action, cudaGetErrorString(status)));
}

cudaPointerAttributes attributes_of(const void* address) {
  cudaPointerAttributes attributes{};
  succeeded(cudaPointerGetAttributes(&attributes, address));
  return attributes;
}

}  // namespace

std::shared_ptr<void> allocate_on_gpu(std::size_t bytes, int gpu) {
  const OnDevice device(gpu);
  void* address = nullptr;
  // Smaller allocations share a block, and a handle would lay all of it open.
  require(cudaMalloc(&address, round_up(bytes, std::size_t{2} << 20)),
          fmt::format("allocate {} bytes", bytes));
  std::shared_ptr<void> memory(address, cudaFree);
  require(cudaMemsetAsync(address, 0, bytes, cudaStreamPerThread), "clear memory");
  require(cudaStreamSynchronize(cudaStreamPerThread), "clear memory");
  return memory;
}

bool export_from_gpu(void* allocation, int gpu, IpcHandle& handle) {
  const OnDevice device(gpu);
  cudaIpcMemHandle_t exported{};
  if (!succeeded(cudaIpcGetMemHandle(&exported, allocation))) return false;
  handle = std::bit_cast<IpcHandle>(exported);
  return true;
}

std::shared_ptr<void> import_on_gpu(const IpcHandle& handle, int gpu) {
  const OnDevice device(gpu);
  void* address = nullptr;
  require(cudaIpcOpenMemHandle(&address, std::bit_cast<cudaIpcMemHandle_t>(handle),
                               cudaIpcMemLazyEnablePeerAccess),
          "map another rank's memory");
  return {address, [gpu](void* mapped) {
            const OnDevice owner(gpu);
            succeeded(cudaIpcCloseMemHandle(mapped));
          }};
}

void keep_thread_on(int gpu) { succeeded(cudaSetDevice(machine().gpu(gpu).device)); }

bool cores_can_reach(const void* address) {
  return machine().gpus.empty() || attributes_of(address).type != cudaMemoryTypeDevice;
}

bool gpus_can_reach(const void* address) { return attributes_of(address).devicePointer == address; }

Stream::Stream(int gpu) : gpu_(gpu) {
  const OnDevice device(gpu);
  int least = 0;
  int greatest = 0;
  require(cudaDeviceGetStreamPriorityRange(&least, &greatest), "create a stream");
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest),
          "create a stream");
  stream_ = {stream, cudaStreamDestroy};
}

void Stream::combine(const Combination& combination) {
  const OnDevice device(gpu_);
  Gpu gpu = machine().gpu(gpu_).properties;
  gpu.stream = stream_.get();
  combine_on_gpu(gpu, combination);
}

void Stream::copy(void* to, const void* from, std::size_t bytes) {
  const OnDevice device(gpu_);
  require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "copy");
}

void Stream::synchronize() {
  const OnDevice device(gpu_);
  require(cudaStreamSynchronize(stream_.get()), "finish a collective's work");
}

}  // namespace starmeans::collective

#else

namespace starmeans::collective {
namespace {

[[noreturn]] void refuse() { throw Error("this build of starmeans has no CUDA"); }

}  // namespace

std::shared_ptr<void> allocate_on_gpu(std::size_t, int) { refuse(); }
bool export_from_gpu(void*, int, IpcHandle&) { refuse(); }
std::shared_ptr<void> import_on_gpu(const IpcHandle&, int) { refuse(); }
void keep_thread_on(int) {}
bool cores_can_reach(const void*) { return true; }
bool gpus_can_reach(const void*) { return false; }
Stream::Stream(int gpu) : gpu_(gpu) { refuse(); }
void Stream::combine(const Combination&) { refuse(); }
void Stream::copy(void*, const void*, std::size_t) { refuse(); }
void Stream::synchronize() { refuse(); }

}  // namespace starmeans::collective

#endif
