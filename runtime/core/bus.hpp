#pragma once

#include <cstdint>
#include <filesystem>

/// When StarPU starts and finds no calibration of the bus that suits the machine, it makes one.
/// That writes files which other processes may be reading, and it resets every GPU.
namespace starmeans {

/// While it exists, no other process of this host takes one for the same model folder.
class BusLock {
 public:
  explicit BusLock(const std::filesystem::path& model_folder);
  ~BusLock();
  BusLock(const BusLock&) = delete;
  BusLock& operator=(const BusLock&) = delete;

 private:
  int descriptor_;
};

enum class CudaState : std::uint8_t {
  unused,
  in_use,  ///< The process has a context.
  lost,    ///< It is the fork of one that had started CUDA, and cannot use GPUs.
};

CudaState cuda_state();

/// Lets StarPU start once in another process, whose GPU state is its own to lose.
void measure_bus_apart();

}  // namespace starmeans
