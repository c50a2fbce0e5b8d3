#include "runtime/gemm/gemm.hpp"

#include "drivers/python/bindings/session.hpp"

namespace starmeans::python {
namespace {

template <class T>
using Strided = nb::ndarray<T, nb::ndim<2>, nb::device::cpu>;

/// The array's rows or its columns must be contiguous, and must not overlap.
template <class T>
gemm::Matrix<T> matrix_of(const Strided<T>& array) {
  const std::size_t rows = array.shape(0);
  const std::size_t columns = array.shape(1);
  const bool by_rows = columns <= 1 || array.stride(1) == 1;
  const bool has_stride = array.size() > 0 && (by_rows ? rows : columns) > 1;
  return {array.data(), rows, columns, by_rows ? gemm::Order::row_major : gemm::Order::column_major,
          has_stride ? static_cast<std::size_t>(array.stride(by_rows ? 0 : 1)) : 0};
}

template <class T>
void multiply(const Call& call, const Strided<const T>& a, const Strided<const T>& b,
              const Strided<T>& c, double alpha, double beta, bool plain, std::size_t gpu_memory) {
  call.run([&](Runtime& runtime) {
    gemm::multiply(runtime, matrix_of(a), matrix_of(b), matrix_of(c),
                   {.alpha = alpha,
                    .beta = beta,
                    .precision = plain ? gemm::Precision::plain : gemm::Precision::automatic,
                    .gpu_memory = gpu_memory});
  });
}

template <class T>
void bind_multiply(nb::module_& module) {
  using namespace nb::literals;
  module.def("multiply", multiply<T>, "call"_a, "a"_a.noconvert(), "b"_a.noconvert(),
             "c"_a.noconvert(), "alpha"_a, "beta"_a, "plain"_a, "gpu_memory"_a);
}

}  // namespace

void bind_gemm(nb::module_& module) {
  bind_multiply<float>(module);
  bind_multiply<double>(module);
}

}  // namespace starmeans::python
