#include "runtime/core/bus.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string>

#include "runtime/core/error.hpp"
#include "runtime/core/model_folder.hpp"

namespace starmeans {

BusLock::BusLock(const std::filesystem::path& model_folder)
    : descriptor_(open((model_folder / "bus").c_str(), O_RDONLY | O_CLOEXEC)) {
  // A file system without locks is no reason not to start.
  while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) continue;
}

BusLock::~BusLock() {
  // A forked copy of the descriptor would otherwise hold the lock.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

/// Asks the driver, as calls of the CUDA runtime would load it, or answer from before a fork.
CudaState cuda_state() {
  if (!STARMEANS_CUDA) return CudaState::unused;
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return CudaState::unused;
  const auto start = reinterpret_cast<int (*)(unsigned flags)>(dlsym(driver, "cuInit"));
  const auto state_of = reinterpret_cast<int (*)(int device, unsigned* flags, int* active)>(
      dlsym(driver, "cuDevicePrimaryCtxGetState"));
  constexpr int not_initialized = 3;
  const int started = start(0);
  unsigned flags = 0;
  int active = 0;
  int status = 0;
  for (int device = 0; active == 0 && status == 0; ++device)
    status = state_of(device, &flags, &active);
  const bool lost = started == not_initialized || (started == 0 && status == not_initialized);
  dlclose(driver);
  if (lost) return CudaState::lost;
  return active != 0 ? CudaState::in_use : CudaState::unused;
}

void measure_bus_apart() {
  std::string program = installation_folder() / "bin/starmeans-measure-bus";
  const std::array<char*, 2> arguments = {program.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ);
  int status = 0;
  while (error == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (error == 0 && status == 0) return;
  throw Error(fmt::format(
      "this process already uses CUDA, so {} must calibrate StarPU for it, but {}; start starmeans "
      "before CUDA",
      program, error != 0 ? fmt::format("did not start ({})", std::strerror(error)) : "failed"));
}

}  // namespace starmeans
