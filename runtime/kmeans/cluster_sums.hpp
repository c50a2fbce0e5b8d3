#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/collective/collective.hpp"
#include "runtime/kmeans/dataset.hpp"

namespace starmeans::kmeans {

/// The exact sums of the rows in each cluster. Each GPU has its own part and the cores share a few;
/// the parts last from one iteration to the next, and the reduction only reads them.
class ClusterSums {
 public:
  /// Starts with no row in any cluster.
  ClusterSums(const Dataset& dataset, const SumFormat& format);

  static std::size_t gpu_bytes(const SumFormat& format, const Runtime& runtime);

  [[nodiscard]] const SumFormat& format() const { return format_; }

  Data<std::uint64_t>& part_for(const Visit& visit);

  /// Collective. Adds to `task` the sum over all parts and ranks, which goes to `total`.
  void reduce(Task& task);

  Data<std::uint64_t>& total() { return total_; }

 private:
  void plan_all_reduce();

  Runtime& runtime_;
  SumFormat format_;
  Place leader_;
  std::vector<Data<std::uint64_t>> gpu_parts_;
  std::vector<Data<std::uint64_t>> cpu_parts_;
  Data<std::uint64_t> cpu_total_;  ///< What the cores send to a GPU.
  /// Only for small sums on few ranks. Each rank then adds up all of these for itself, in one trip
  /// across the network in place of two.
  Data<std::uint64_t> rank_total_;
  Data<std::uint64_t> total_;
  std::optional<collective::Collective> all_reduce_;
};

}  // namespace starmeans::kmeans
