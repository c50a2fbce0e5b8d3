#include "drivers/bench/gemm/gpu_peers.hpp"

#include <cublasXt.h>
#include <cuda_runtime.h>
#include <fmt/core.h>

#include <memory>
#include <string>

#include "codelets/gemm/multiply.hpp"
#include "drivers/bench/gemm/timing.hpp"

namespace starmeans::bench {
namespace {

template <class Status>
void check(Status status) {
  if (status != Status{}) throw Error("a peer failed with status " + std::to_string(status));
}

template <class T>
std::shared_ptr<T> on_gpu(std::size_t count) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {static_cast<T*>(memory), cudaFree};
}

std::shared_ptr<CUstream_st> new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

template <class T>
void time_floors(const gemm::Product<T>& product, unsigned repeats, GpuPeers& peers) {
  const auto a = on_gpu<T>(product.a.size());
  const auto b = on_gpu<T>(product.b.size());
  const auto c = on_gpu<T>(product.c.size());
  const auto up = new_stream();
  const auto down = new_stream();
  const auto copy = [](T* to, const T* from, std::size_t count, cudaStream_t stream) {
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream));
  };
  peers.link = median_seconds(repeats, [&] {
    copy(a.get(), product.a.data, product.a.size(), up.get());
    copy(b.get(), product.b.data, product.b.size(), up.get());
    copy(product.c.data, c.get(), product.c.size(), down.get());
    check(cudaDeviceSynchronize());
  });
  gemm::Cublas cublas;
  const auto multiply = [&](const gemm::Product<T>& resident) {
    gemm::multiply_on_gpu({.stream = up.get()}, cublas, resident);
    check(cudaDeviceSynchronize());
  };
  const gemm::Product<T> resident = on_copies(product, a.get(), b.get(), c.get());
  multiply(resident.part({0, 1}, {0, 1}, {0, 1}));
  peers.resident = median_seconds(repeats, [&] { multiply(resident); });
}

template <class T>
double time_xt(const gemm::Product<T>& product, std::size_t block, unsigned repeats) {
  cublasXtHandle_t handle = nullptr;
  check(cublasXtCreate(&handle));
  const std::shared_ptr<void> owner(handle, cublasXtDestroy);
  int device = 0;
  check(cublasXtDeviceSelect(handle, 1, &device));
  check(cublasXtSetBlockDim(handle, static_cast<int>(block)));
  const auto multiply = [&](const gemm::Product<T>& part) {
    // It takes column-major matrices, so it makes the transpose.
    const auto call = [&](auto xt_gemm) {
      check(xt_gemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, part.c.columns, part.c.rows, part.a.columns,
                    &part.alpha, part.b.data, part.b.pitch(), part.a.data, part.a.pitch(),
                    &part.beta, part.c.data, part.c.pitch()));
    };
    if constexpr (std::is_same_v<T, float>) {
      call(cublasXtSgemm);
    } else {
      call(cublasXtDgemm);
    }
  };
  const auto [m, n, k] = product.shape();
  multiply(product.part({0, std::min(m, block)}, {0, std::min(n, block)}, {0, std::min(k, block)}));
  return verified(product, [&] { return median_seconds(repeats, [&] { multiply(product); }); });
}

}  // namespace

template <class T>
GpuPeers time_gpu_peers(const gemm::Product<T>& product, unsigned repeats) {
  GpuPeers peers;
  time_floors(product, repeats, peers);
  const auto [m, n, k] = product.shape();
  fmt::print("  resident {:.2f} ms, link {:.2f} ms; cuBLASXt by block, ms:", 1e3 * peers.resident,
             1e3 * peers.link);
  for (const std::size_t block : {8192, 16384, 4096, 2048, 1024}) {
    if (block >= 2 * std::max({m, n, k}) && block > 1024) continue;
    // Small blocks would take minutes over a large product.
    if (block < 4096 && std::min({m, n, k}) >= 16384) continue;
    peers.xt[block] = time_xt(product, block, repeats);
    fmt::print(" {}: {:.1f}", block, 1e3 * peers.xt[block]);
  }
  fmt::print("\n");
  return peers;
}

template GpuPeers time_gpu_peers(const gemm::Product<float>&, unsigned);
template GpuPeers time_gpu_peers(const gemm::Product<double>&, unsigned);

}  // namespace starmeans::bench
