#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "codelets/collective/combine.hpp"

/// What collectives ask of CUDA. GPUs have the Runtime's numbers, and failures throw Error.
namespace starmeans::collective {

using IpcHandle = std::array<char, 64>;

std::shared_ptr<void> allocate_on_gpu(std::size_t bytes, int gpu);

/// False where the system does not share GPU memory.
bool export_from_gpu(void* allocation, int gpu, IpcHandle& handle);
std::shared_ptr<void> import_on_gpu(const IpcHandle& handle, int gpu);

/// For a thread of our own, which would otherwise start a context on the first device.
void keep_thread_on(int gpu);

bool cores_can_reach(const void* address);
bool gpus_can_reach(const void* address);

/// Work in order on one GPU, beside StarPU's.
class Stream {
 public:
  explicit Stream(int gpu);

  void combine(const Combination& combination);
  /// Between the GPU and the host.
  void copy(void* to, const void* from, std::size_t bytes);
  void synchronize();

 private:
  int gpu_;
  std::shared_ptr<CUstream_st> stream_;
};

}  // namespace starmeans::collective
