#include "codelets/collective/sparse_rows.hpp"
#include "codelets/cuda.cuh"

namespace starmeans {
namespace {

/// Where element `at` of a parcel's rows lies in the matrix.
__device__ std::size_t place_of(const Parcel& parcel, const std::uint32_t* list, std::size_t at) {
  const RowFormat format = parcel.format;
  return std::size_t{list[parcel.first + at / format.columns]} * format.width() +
         at % format.columns;
}

template <class T>
__global__ void pack(Parcel parcel, const std::uint32_t* list, const T* matrix, const double* sums,
                     double* message) {
  for (std::size_t at = thread_index(); at < parcel.sums; at += thread_count()) {
    message[at] = sums[at];
  }
  T* const packed = reinterpret_cast<T*>(message + parcel.sums);
  const std::size_t room = (parcel.doubles() - parcel.sums) * sizeof(double) / sizeof(T);
  for (std::size_t at = thread_index(); at < room; at += thread_count()) {
    packed[at] = at < parcel.elements() ? matrix[place_of(parcel, list, at)] : 0;
  }
}

template <class T>
__global__ void unpack(Parcel parcel, const std::uint32_t* list, const double* message, T* matrix,
                       double* sums) {
  for (std::size_t at = thread_index(); at < parcel.sums; at += thread_count()) {
    sums[at] = parcel.adds_sums ? sums[at] + message[at] : message[at];
  }
  const T* const packed = reinterpret_cast<const T*>(message + parcel.sums);
  for (std::size_t at = thread_index(); at < parcel.elements(); at += thread_count()) {
    T& element = matrix[place_of(parcel, list, at)];
    element = parcel.adds_rows ? element + packed[at] : packed[at];
  }
}

}  // namespace

void PackRows::cuda(Gpu gpu, Parcel parcel, std::span<const std::uint32_t> list,
                    std::span<const Line> matrix, std::span<const double> sums,
                    std::span<double> message) {
  parcel.format.with_type([&]<class T>(T) {
    launch(gpu, grid_for(gpu, message.size()), pack<T>, parcel, list.data(),
           reinterpret_cast<const T*>(matrix.data()), sums.data() + parcel.first_sum,
           message.data());
  });
}

void UnpackRows::cuda(Gpu gpu, Parcel parcel, std::span<const std::uint32_t> list,
                      std::span<const double> message, std::span<Line> matrix,
                      std::span<double> sums) {
  parcel.format.with_type([&]<class T>(T) {
    launch(gpu, grid_for(gpu, message.size()), unpack<T>, parcel, list.data(), message.data(),
           reinterpret_cast<T*>(matrix.data()), sums.data() + parcel.first_sum);
  });
}

}  // namespace starmeans
