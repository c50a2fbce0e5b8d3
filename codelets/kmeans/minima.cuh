#pragma once

#include <climits>
#include <cstdint>

#include "codelets/cuda.cuh"
#include "codelets/kmeans/gather.cuh"
#include "codelets/kmeans/tiles.hpp"

/// How both tensor-core screens turn scores into a label or a few candidates.
///
/// Four lanes, a quad, share a row. Of each *group* of 64 centroids a lane holds 16 scores, one per
/// *slot*. It keeps the minimum of each slot over all groups, and the three lowest minima of a
/// group. A low score shows in both, so their crossings cover the candidates, at under two
/// instructions a score and with no index to carry.
namespace starmeans::kmeans {

inline constexpr int group_size = 64;
inline constexpr int slots = 16;
inline constexpr int quad_size = 4;

/// The absolute part of a score's error, which is far below what float16 resolves.
inline constexpr float least_score_limit = 0x1p-60F;

/// The label of a row that the screen could not prove.
inline constexpr std::int32_t open_label = -2;

__device__ inline int centroid_at(int group, int quad_lane, int slot) {
  return group * group_size + slot / 2 * 8 + quad_lane * 2 + slot % 2;
}

/// Where a centroid's norm lies in its tile's header: a lane reads its slots as four float4.
__device__ inline int norm_position(int index) {
  const int slot = index % group_size / 8 * 2 + index % 2;
  return index / group_size * group_size + slot / 4 * 16 + index % 8 / 2 * 4 + slot % 4;
}

/// One lane's candidates for an open row: the slots of the mask in one, two or all groups.
struct alignas(8) Candidates {
  static constexpr int no_group = 0xffffff;
  static constexpr int all_groups = 0xfffffe;

  std::uint64_t slot_mask : 16;
  std::uint64_t first_group : 24;
  std::uint64_t second_group : 24;
};

struct ScreenJob {
  const std::byte* shadow;
  const std::byte* table;
  GpuTile row_tile;
  GpuTile centroid_tile;
  std::uint32_t rows;
  std::uint32_t centroid_tiles;
  ScoreError score_error;
  std::int32_t* labels;
  Candidates* candidates;  ///< A quad's worth per row, written for open rows only.
  Gather gather;

  [[nodiscard]] __device__ const GpuTableHeader& header() const {
    return *reinterpret_cast<const GpuTableHeader*>(table);
  }

  [[nodiscard]] __device__ Discount discount(ShadowTerms row) const {
    return Discount::of(row, header().terms, header().norms.typical_norm(), score_error);
  }

  [[nodiscard]] __device__ float squared_norm(unsigned centroid) const {
    const std::byte* const tile =
        table + table_header_bytes + centroid / centroid_tile.vectors * centroid_tile.bytes();
    return reinterpret_cast<const float*>(tile)[norm_position(centroid % centroid_tile.vectors)];
  }
};

/// The two rows of which a lane holds scores: row r and row r + 8.
template <bool Long>
struct RowPair {
  ShadowTerms terms[2];
  Discount discounts[2];

  __device__ __forceinline__ RowPair(const ScreenJob& job, const ShadowTerms* first)
      : terms{first[0], first[8]} {
    if constexpr (Long) {
      discounts[0] = job.discount(terms[0]);
      discounts[1] = job.discount(terms[1]);
    }
  }
};

void screen_on_hopper(Gpu gpu, ScreenJob job);
void screen_generally(Gpu gpu, ScreenJob job);

/// Scores in the tensor cores' order: for each 8 centroids, two of row r, then two of row r + 8.
template <int Groups>
struct Scores {
  static constexpr int per_group = 2 * slots;

  float values[Groups * per_group];

  __device__ static constexpr int position(int group, int half, int slot) {
    return group * per_group + slot / 2 * 4 + half * 2 + slot % 2;
  }

  /// ‖x‖² + ‖c‖², to which the tensor cores add −2 x · c. Their error grows with the sum and with
  /// the columns, so long rows add ‖x‖² last.
  template <bool Long>
  __device__ __forceinline__ void start(const float* norms, const RowPair<Long>& rows) {
#pragma unroll
    for (int part = 0; part < Groups * 4; ++part) {
      const float4 four =
          reinterpret_cast<const float4*>(norms)[part * 4 + threadIdx.x % quad_size];
      const float each[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
      for (int index = 0; index < 8; ++index) {
        values[position(part / 4, index / 4, part % 4 * 4 + index % 4)] =
            Long ? each[index % 4] * (1 - rows.discounts[index / 4].share)
                 : each[index % 4] + rows.terms[index / 4].squared_norm;
      }
    }
  }

  template <bool Long>
  __device__ __forceinline__ void end(const RowPair<Long>& rows) {
#pragma unroll
    for (int index = 0; Long && index < Groups * per_group; ++index) {
      values[index] += rows.terms[index / 2 % 2].squared_norm;
    }
  }

  /// Compared as integers, for which Hopper has a three-way minimum. That misorders only negative
  /// scores among themselves, and those are all candidates.
  [[nodiscard]] __device__ __forceinline__ int key(int group, int half, int slot) const {
    return __float_as_int(values[position(group, half, slot)]);
  }
};

class Minima {
 public:
  __device__ __forceinline__ Minima() {
#pragma unroll
    for (int& minimum : by_slot_) minimum = INT_MAX;
  }

  template <int Groups>
  __device__ __forceinline__ void add(const Scores<Groups>& scores, int half, int first_group) {
#pragma unroll
    for (int group = 0; group < Groups; group += 2) {
#pragma unroll
      for (int slot = 0; slot < slots; ++slot) {
        const int key = scores.key(group, half, slot);
        by_slot_[slot] = Groups == 1
                             ? min(by_slot_[slot], key)
                             : __vimin3_s32(by_slot_[slot], key, scores.key(group + 1, half, slot));
      }
    }
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
      const auto three = [&](int slot) {
        return __vimin3_s32(scores.key(group, half, slot), scores.key(group, half, slot + 1),
                            scores.key(group, half, slot + 2));
      };
      add_group(__vimin3_s32(__vimin3_s32(three(0), three(3), three(6)), three(9),
                             min(three(12), scores.key(group, half, 15))),
                first_group + group);
    }
  }

  /// Called by the whole warp, for `row` and the row 8 below it. Writes their labels, or leaves
  /// them open with their candidates.
  template <bool Long>
  __device__ __forceinline__ static void finish(const Minima (&minima)[2], const ScreenJob& job,
                                                CentroidTerms centroids, std::uint32_t row,
                                                const RowPair<Long>& rows) {
    const int keys[2] = {Long ? minima[0].raised_key(job, rows.discounts[0]) : minima[0].first_,
                         Long ? minima[1].raised_key(job, rows.discounts[1]) : minima[1].first_};
    // Even lanes find the first row's limit and odd lanes the second's.
    const bool odd = threadIdx.x % 2 != 0;
    const int key =
        min(odd ? keys[1] : keys[0], __shfl_xor_sync(all_lanes, odd ? keys[0] : keys[1], 1));
    const float best = __int_as_float(min(key, __shfl_xor_sync(all_lanes, key, 2)));
    const ShadowTerms terms = odd ? rows.terms[1] : rows.terms[0];
    const Discount discount = odd ? rows.discounts[1] : rows.discounts[0];
    const float own_limit = Long ? discount.limit(best, terms, centroids, job.score_error)
                                 : score_limit(best, terms, centroids, job.score_error);

    float limits[2];
    unsigned masks[2];
    unsigned counts = 0;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      limits[half] = __shfl_sync(all_lanes, own_limit, half, quad_size);
      masks[half] = minima[half].slots_below(limits[half]);
      const bool second = minima[half].second_ <= __float_as_int(limits[half]);
      counts += (__popc(masks[half]) + (second ? 1 : 0)) << 8 * half;
    }
    counts += __shfl_xor_sync(all_lanes, counts, 1);
    counts += __shfl_xor_sync(all_lanes, counts, 2);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (row + 8 * half >= job.rows) break;
      minima[half].write(job, row + 8 * half, limits[half], masks[half],
                         (counts >> 8 * half & 0xff) == 1);
    }
  }

 private:
  /// This lane's lowest score, raised. If slots tie for it, the longest centroid counts.
  [[nodiscard]] __device__ __forceinline__ int raised_key(const ScreenJob& job,
                                                          Discount discount) const {
    if (discount.share == 0) return first_;
    unsigned mask = 0;
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) mask |= (by_slot_[slot] == first_ ? 1U : 0U) << slot;
    float squared_norm = 0;
    for (; mask != 0; mask &= mask - 1) {
      const int centroid = centroid_at(first_group_, threadIdx.x % quad_size, __ffs(mask) - 1);
      squared_norm = fmaxf(squared_norm, job.squared_norm(centroid));
    }
    return __float_as_int(discount.raised(__int_as_float(first_), squared_norm));
  }

  /// A saturating multiply-add compares at twice the rate of a comparison, on a less busy unit.
  /// No limit is so small that a score below it gives less than 1.
  [[nodiscard]] __device__ __forceinline__ unsigned slots_below(float limit) const {
    constexpr float steep = 0x1p26F / least_score_limit;
    const float scaled_limit = limit * steep;
    float masks[2] = {0x1p23F, 0};
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const float below = __saturatef(fmaf(__int_as_float(by_slot_[slot]), -steep, scaled_limit));
      masks[slot % 2] = fmaf(below, static_cast<float>(1 << slot), masks[slot % 2]);
    }
    return limit < INFINITY ? __float_as_uint(masks[0] + masks[1]) & 0xffff : 0xffff;
  }

  __device__ __forceinline__ void write(const ScreenJob& job, std::uint32_t row, float limit,
                                        unsigned mask, bool proven) const {
    const int quad_lane = threadIdx.x % quad_size;
    if (proven) {
      if (mask != 0) job.labels[row] = centroid_at(first_group_, quad_lane, 31 - __clz(mask));
      return;
    }
    int second_group = second_ <= __float_as_int(limit) ? second_group_ : Candidates::no_group;
    if (third_ <= __float_as_int(limit)) second_group = Candidates::all_groups;
    job.candidates[std::size_t{row} * quad_size + quad_lane] = {
        mask, static_cast<std::uint64_t>(first_group_), static_cast<std::uint64_t>(second_group)};
    if (quad_lane == 0) job.labels[row] = open_label;
  }

  __device__ __forceinline__ void add_group(int minimum, int group) {
    second_group_ = minimum < first_ ? first_group_ : (minimum < second_ ? group : second_group_);
    first_group_ = minimum < first_ ? group : first_group_;
    third_ = min(third_, max(second_, minimum));
    second_ = min(second_, max(first_, minimum));
    first_ = min(first_, minimum);
  }

  int by_slot_[slots];
  int first_ = INT_MAX;
  int second_ = INT_MAX;
  int third_ = INT_MAX;
  int first_group_ = 0;
  int second_group_ = 0;
};

}  // namespace starmeans::kmeans
