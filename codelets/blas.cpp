#include "codelets/blas.hpp"

#include <cblas.h>
#include <dlfcn.h>

#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <string>

namespace starmeans {
namespace {

void* load(const char* library) {
  return load_library(library, "this operation needs OpenBLAS and LAPACKE");
}

/// OpenBLAS goes by the processor's model number, so on one newer than itself it picks a kernel of
/// half the speed or less. The instruction set is the better guide.
const char* best_kernel() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl")) return "SkylakeX";
  if (__builtin_cpu_supports("avx2")) return "Haswell";
#endif
  return nullptr;
}

void* openblas() {
  static void* const handle = [] {
    constexpr const char* variable = "OPENBLAS_CORETYPE";
    const char* const kernel = std::getenv(variable) == nullptr ? best_kernel() : nullptr;
    if (kernel != nullptr) setenv(variable, kernel, 1);
    void* const loaded = load("libopenblas.so.0");
    if (kernel != nullptr) unsetenv(variable);
    return loaded;
  }();
  return handle;
}

struct HostThreads {
  std::mutex mutex;
  int holders = 0;
  int count = 0;
};

HostThreads& host_threads() {
  static HostThreads threads;
  return threads;
}

}  // namespace

void* blas_symbol(const char* name) {
  // Distributions ship LAPACKE apart, where OpenBLAS' own builds include it.
  void* address = dlsym(openblas(), name);
  if (address == nullptr) address = dlsym(load("liblapacke.so.3"), name);
  if (address == nullptr) throw std::runtime_error(std::string("OpenBLAS lacks ") + name);
  return address;
}

SerialBlas::SerialBlas() {
  HostThreads& host = host_threads();
  const std::scoped_lock lock(host.mutex);
  if (host.holders == 0) {
    host.count = STARMEANS_BLAS(openblas_get_num_threads)();
    STARMEANS_BLAS(openblas_set_num_threads)(1);
  }
  ++host.holders;
}

SerialBlas::~SerialBlas() {
  HostThreads& host = host_threads();
  const std::scoped_lock lock(host.mutex);
  if (--host.holders == 0) STARMEANS_BLAS(openblas_set_num_threads)(host.count);
}

}  // namespace starmeans
