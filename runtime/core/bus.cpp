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
namespace {

/// Asks the driver, as every call of the CUDA runtime would start it.
bool has_cuda_context() {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return false;
  const auto state_of = reinterpret_cast<int (*)(int device, unsigned* flags, int* active)>(
      dlsym(driver, "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  for (int device = 0; active == 0 && state_of(device, &flags, &active) == 0;) ++device;
  dlclose(driver);
  return active != 0;
}

}  // namespace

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

bool uses_cuda() { return STARMEANS_CUDA && has_cuda_context(); }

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
