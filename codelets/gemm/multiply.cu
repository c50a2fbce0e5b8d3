#include <cublas_v2.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "codelets/gemm/multiply.hpp"
#include "codelets/loaded.hpp"

namespace starmeans::gemm {
namespace {

/// Loading cuBLAS takes a tenth of a second and 240 MB, so only its first use does.
void* cublas_symbol(const char* name) {
  const std::string file = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
  void* const address = dlsym(load_library(file, "a GPU needs cuBLAS"), name);
  if (address == nullptr) throw std::runtime_error(file + " lacks " + name);
  return address;
}

#define STARMEANS_CUBLAS(function) STARMEANS_LOADED(cublas_symbol, function)

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLAS: ") +
                             STARMEANS_CUBLAS(cublasGetStatusString)(status));
  }
}

cublasHandle_t handle_on(Gpu gpu, Cublas& cublas) {
  if (!cublas) {
    cublasHandle_t made = nullptr;
    check(STARMEANS_CUBLAS(cublasCreate_v2)(&made));
    cublas = std::shared_ptr<cublasContext>(made, STARMEANS_CUBLAS(cublasDestroy_v2));
  }
  const auto handle = static_cast<cublasHandle_t>(cublas.get());
  check(STARMEANS_CUBLAS(cublasSetStream_v2)(handle, gpu.stream));
  return handle;
}

}  // namespace

template <class T>
void multiply_on_gpu(Gpu gpu, Cublas& cublas, const Product<T>& product) {
  const auto [alpha, a, b, beta, c] = product.c.by_rows() ? product.transposed() : product;
  const auto cublas_gemm = [] {
    if constexpr (std::is_same_v<T, float>) {
      return STARMEANS_CUBLAS(cublasSgemm_v2);
    } else {
      return STARMEANS_CUBLAS(cublasDgemm_v2);
    }
  }();
  const auto whole = [](std::size_t size) { return static_cast<int>(size); };
  check(cublas_gemm(handle_on(gpu, cublas), a.by_rows() ? CUBLAS_OP_T : CUBLAS_OP_N,
                    b.by_rows() ? CUBLAS_OP_T : CUBLAS_OP_N, whole(c.rows), whole(c.columns),
                    whole(a.columns), &alpha, a.data, whole(a.pitch()), b.data, whole(b.pitch()),
                    &beta, c.data, whole(c.pitch())));
}

template void multiply_on_gpu(Gpu, Cublas&, const Product<float>&);
template void multiply_on_gpu(Gpu, Cublas&, const Product<double>&);

}  // namespace starmeans::gemm
