#pragma once

#include <map>

#include "codelets/gemm/matrix.hpp"

namespace starmeans::bench {

/// In seconds.
struct GpuPeers {
  double link = 0;      ///< Plain copies of A and B to the GPU, and at the same time of C back.
  double resident = 0;  ///< One cuBLAS call, with all three on the GPU.
  std::map<std::size_t, double> xt;  ///< cuBLASXt, by block size.
};

/// The matrices are row-major, pinned and without gaps. It prints each time as it comes.
template <class T>
GpuPeers time_gpu_peers(const gemm::Product<T>& product, unsigned repeats);

}  // namespace starmeans::bench
