#include <cuda_fp16.h>

#include "codelets/cuda.cuh"
#include "codelets/kmeans/pack.hpp"

namespace starmeans::kmeans {
namespace {

constexpr unsigned lanes_per_row = block_size / shadow_tile_rows;
constexpr float most_steps = 2047;

struct alignas(16) Group {
  __half values[8];
};

/// Where a thread's row lies in both forms. A block has one tile.
template <class ShadowByte, class PackedByte>
class RowPlace {
  template <class T, class Byte>
  using Like = std::conditional_t<std::is_const_v<Byte>, const T, T>;

 public:
  __device__ RowPlace(std::uint32_t columns, ShadowByte* shadow, PackedByte* packed)
      : shadow_(shadow + blockIdx.x * shadow_tile(columns).bytes()),
        packed_(packed + blockIdx.x * packed_tile_bytes(columns)) {}

  __device__ auto& shadow_terms() const { return at<ShadowTerms>(shadow_, 0, 0); }
  __device__ auto& group(unsigned index) const {
    return at<Group>(shadow_, sizeof(ShadowTerms), index);
  }
  __device__ auto& packed_terms() const { return at<ShadowTerms>(packed_, 0, 0); }
  __device__ auto& step() const { return at<float>(packed_, sizeof(ShadowTerms), 0); }
  /// Words 0 and 1 hold the high bytes of a group's values, and word 2 their low four bits.
  __device__ auto& word(unsigned group, unsigned part) const {
    return at<std::uint32_t>(packed_, sizeof(ShadowTerms) + sizeof(float), 3 * group + part);
  }

 private:
  /// The row's element in the `plane`th array that follows `skipped` bytes for each row.
  template <class T, class Byte>
  __device__ static Like<T, Byte>& at(Byte* tile, unsigned skipped, unsigned plane) {
    return reinterpret_cast<Like<T, Byte>*>(
        tile + skipped * shadow_tile_rows)[plane * shadow_tile_rows + threadIdx.x / lanes_per_row];
  }

  ShadowByte* shadow_;
  PackedByte* packed_;
};

__device__ __half value_of(int steps, float step) {
  return __float2half_rn(static_cast<float>(steps) * step);
}

__global__ void __launch_bounds__(block_size)
    pack(std::uint32_t columns, const std::byte* shadow, std::byte* packed) {
  const RowPlace row(columns, shadow, packed);
  const unsigned groups = padded_columns(columns) / 8;
  float largest = 0;
  for (unsigned index = threadIdx.x % lanes_per_row; index < groups; index += lanes_per_row) {
    const Group group = row.group(index);
    for (const __half value : group.values) largest = fmaxf(largest, fabsf(__half2float(value)));
  }
  for (unsigned span = lanes_per_row / 2; span > 0; span /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(all_lanes, largest, span));
  }
  const float step = largest > 0 ? largest / most_steps : 1;

  double norm = 0;
  double error = 0;
  for (unsigned index = threadIdx.x % lanes_per_row; index < groups; index += lanes_per_row) {
    const Group group = row.group(index);
    std::uint32_t words[3] = {};
#pragma unroll
    for (unsigned part = 0; part < 8; ++part) {
      const float before = __half2float(group.values[part]);
      const int steps = __float2int_rn(before / step);
      words[part / 4] |= static_cast<std::uint32_t>(steps >> 4 & 0xff) << 8 * (part % 4);
      words[2] |= static_cast<std::uint32_t>(steps & 0xf) << 4 * part;
      const double after = __half2float(value_of(steps, step));
      norm = fma(after, after, norm);
      error = fma(after - before, after - before, error);
    }
    for (unsigned part = 0; part < 3; ++part) row.word(index, part) = words[part];
  }
  for (unsigned span = lanes_per_row / 2; span > 0; span /= 2) {
    norm += __shfl_xor_sync(all_lanes, norm, span);
    error += __shfl_xor_sync(all_lanes, error, span);
  }
  if (threadIdx.x % lanes_per_row != 0) return;
  const ShadowTerms terms = shadow_terms(norm, error);
  row.packed_terms() = {terms.squared_norm, __fadd_ru(terms.error, row.shadow_terms().error)};
  row.step() = step;
}

__global__ void __launch_bounds__(block_size)
    unpack(std::uint32_t columns, const std::byte* packed, std::byte* shadow) {
  const RowPlace row(columns, shadow, packed);
  const float step = row.step();
  for (unsigned index = threadIdx.x % lanes_per_row; index < padded_columns(columns) / 8;
       index += lanes_per_row) {
    const std::uint32_t words[3] = {row.word(index, 0), row.word(index, 1), row.word(index, 2)};
    Group group;
#pragma unroll
    for (unsigned part = 0; part < 8; ++part) {
      const auto high = static_cast<std::int8_t>(words[part / 4] >> 8 * (part % 4));
      group.values[part] = value_of(16 * high + static_cast<int>(words[2] >> 4 * part & 0xf), step);
    }
    row.group(index) = group;
  }
  if (threadIdx.x % lanes_per_row == 0) row.shadow_terms() = row.packed_terms();
}

}  // namespace

void PackShadow::cuda(Gpu gpu, RowShape shape, std::span<const std::byte> shadow,
                      std::span<std::byte> packed) {
  launch(gpu, {ceil_div(shape.count, shadow_tile_rows)}, pack, shape.columns, shadow.data(),
         packed.data());
}

void UnpackShadow::cuda(Gpu gpu, RowShape shape, std::span<const std::byte> packed,
                        std::span<std::byte> shadow) {
  launch(gpu, {ceil_div(shape.count, shadow_tile_rows)}, unpack, shape.columns, packed.data(),
         shadow.data());
}

}  // namespace starmeans::kmeans
