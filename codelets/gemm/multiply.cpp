#include "codelets/gemm/multiply.hpp"

#include <cblas.h>

#include "codelets/blas.hpp"

namespace starmeans::gemm {

template <class T>
void MultiplyBlock<T>::cpu(const Product<T>& product, std::span<std::byte> /*ended*/) {
  const auto& [alpha, a, b, beta, c] = product;
  const auto blas_gemm = [] {
    if constexpr (std::is_same_v<T, float>) {
      return STARMEANS_BLAS(cblas_sgemm);
    } else {
      return STARMEANS_BLAS(cblas_dgemm);
    }
  }();
  const auto whole = [](std::size_t size) { return static_cast<blasint>(size); };
  blas_gemm(c.by_rows() ? CblasRowMajor : CblasColMajor,
            a.order == c.order ? CblasNoTrans : CblasTrans,
            b.order == c.order ? CblasNoTrans : CblasTrans, whole(c.rows), whole(c.columns),
            whole(a.columns), alpha, a.data, whole(a.pitch()), b.data, whole(b.pitch()), beta,
            c.data, whole(c.pitch()));
}

template <class T>
void AddBlock<T>::cpu(const Sum<T>& sum, std::span<std::byte> /*ended*/) {
  const std::size_t length = sum.to.line_length();
  const T beta = sum.beta;
  for (std::size_t line = 0; line < sum.to.lines(); ++line) {
    T* const to = sum.to.data + line * sum.to.pitch();
    if (sum.from.size() == 0) {
      std::transform(to, to + length, to, [=](T old) { return beta == 0 ? 0 : beta * old; });
      continue;
    }
    const T* const from = sum.from.data + line * sum.from.pitch();
    if (beta == 0) {
      std::copy_n(from, length, to);
    } else {
      std::transform(from, from + length, to, to, [=](T term, T old) { return term + beta * old; });
    }
  }
}

template struct MultiplyBlock<float>;
template struct MultiplyBlock<double>;
template struct AddBlock<float>;
template struct AddBlock<double>;

}  // namespace starmeans::gemm
