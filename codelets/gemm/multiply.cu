#include <cublas_v2.h>

#include <stdexcept>
#include <string>

#include "codelets/gemm/multiply.hpp"

namespace starmeans::gemm {
namespace {

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLAS: ") + cublasGetStatusString(status));
  }
}

cublasHandle_t handle_on(Gpu gpu, Cublas& cublas) {
  if (!cublas) {
    cublasHandle_t made = nullptr;
    check(cublasCreate(&made));
    cublas = std::shared_ptr<cublasContext>(made, cublasDestroy);
  }
  const auto handle = static_cast<cublasHandle_t>(cublas.get());
  check(cublasSetStream(handle, gpu.stream));
  return handle;
}

}  // namespace

template <class T>
void multiply_on_gpu(Gpu gpu, Cublas& cublas, const Product<T>& product) {
  const auto [alpha, a, b, beta, c] = product.c.by_rows() ? product.transposed() : product;
  const auto cublas_gemm = [] {
    if constexpr (std::is_same_v<T, float>) {
      return cublasSgemm;
    } else {
      return cublasDgemm;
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
