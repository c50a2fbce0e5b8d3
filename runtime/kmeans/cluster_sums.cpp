#include "runtime/kmeans/cluster_sums.hpp"

#include <algorithm>
#include <cmath>

#include "codelets/collective/words.hpp"
#include "runtime/collective/standard.hpp"

namespace starmeans::kmeans {
namespace {

using Words = Data<std::uint64_t>;

/// Atomics on few addresses queue up, so a GPU spreads small sums over copies.
std::size_t gpu_copies(const SumFormat& format) {
  return std::clamp<std::size_t>((std::size_t{1} << 17) / format.words(), 1, 64);
}

/// More parts let more cores accumulate at once, but each is read again in every reduction.
std::size_t count_cpu_parts(const Shard& shard, const SumFormat& format) {
  const double rows_per_cluster = static_cast<double>(shard.rows().rows) / format.clusters;
  const std::size_t affordable =
      shard.rows().bytes() / 16 / (format.words() * sizeof(std::uint64_t));
  return std::max<std::size_t>(
      std::min({static_cast<std::size_t>(std::sqrt(rows_per_cluster) / 2), affordable,
                static_cast<std::size_t>(shard.runtime().cpu_workers())}),
      1);
}

}  // namespace

ClusterSums::ClusterSums(const Dataset& dataset, const SumFormat& format)
    : runtime_(dataset.shard().runtime()),
      format_(format),
      leader_(dataset.places().front()),
      gpu_parts_(static_cast<std::size_t>(dataset.shard().runtime().gpus())),
      total_(Words::temporary(format.words())) {
  total_.keep_on(leader_.gpu);
  if (const auto ranks = static_cast<std::size_t>(runtime_.ranks().size());
      ranks > 1 && ranks <= 16 && ranks * format.words() <= (std::size_t{1} << 17)) {
    rank_total_ = Words::temporary(format.words());
    rank_total_.keep_on(leader_.gpu);
  }
  for (const Place place : dataset.places()) {
    if (place.is_gpu()) {
      Words& part = gpu_parts_[place.gpu] = Words::temporary(gpu_copies(format) * format.words());
      part.keep_on(place.gpu);
      submit<Fill<std::uint64_t>>(place, part, 0);
      continue;
    }
    while (cpu_parts_.size() < count_cpu_parts(dataset.shard(), format)) {
      cpu_parts_.push_back(Words::owned(format.words()));
    }
    if (leader_.is_gpu()) cpu_total_ = Words::owned(format.words());
  }
  if (runtime_.ranks().size() > 1) plan_all_reduce();
}

std::size_t ClusterSums::gpu_bytes(const SumFormat& format, const Runtime& runtime) {
  // The first GPU holds every GPU's part, the cores' sum, the total, and the all-reduce's scratch
  // space.
  const std::size_t arrays = gpu_copies(format) * static_cast<std::size_t>(runtime.gpus()) + 2 +
                             (runtime.ranks().size() > 1 ? 2 : 0);
  return arrays * format.words() * sizeof(std::uint64_t);
}

Words& ClusterSums::part_for(const Visit& visit) {
  return visit.place.is_gpu() ? gpu_parts_[visit.place.gpu]
                              : cpu_parts_[visit.batch.index % cpu_parts_.size()];
}

void ClusterSums::reduce(Task& task) {
  const auto add = [words = format_.words()](Task& to, std::span<Words> parts, Words& total) {
    for (Words& part : parts) {
      if (part.empty()) continue;
      to.add<AddWords>(WordRange{.count = words, .addends = part.size() / words}, part, total);
    }
  };
  Words& own = rank_total_.empty() ? total_ : rank_total_;
  task.add<Fill<std::uint64_t>>(own, 0);
  add(task, gpu_parts_, own);
  if (cpu_total_.empty()) {
    add(task, cpu_parts_, own);
  } else {
    Task on_cores(Place::cores());
    add(on_cores.add<Fill<std::uint64_t>>(cpu_total_, 0), cpu_parts_, cpu_total_);
    on_cores.submit();
    add(task, {&cpu_total_, 1}, own);
  }
  if (runtime_.ranks().size() == 1) return;
  task.submit();
  all_reduce_->submit({total_, rank_total_});
}

/// Integer addition is order-free, so the bits do not depend on the plan.
void ClusterSums::plan_all_reduce() {
  const Ranks& ranks = runtime_.ranks();
  collective::Description description(ranks.size(), collective::Scalar::uint64);
  constexpr collective::Slice total{0};
  constexpr collective::Slice rank_total{1};
  if (rank_total_.empty()) {
    collective::all_reduce(description, total, total, format_.words());
  } else {
    for (int rank = 0; rank < ranks.size(); ++rank) {
      collective::reduce(description, rank, rank_total, total, format_.words());
    }
  }
  // Small sums cross the link in less time than the GPUs take to map memory and launch kernels.
  const bool on_gpus =
      format_.words() >= (std::size_t{1} << 18) && std::ranges::min(ranks.gather(leader_.gpu)) >= 0;
  all_reduce_.emplace(runtime_, description, std::vector<collective::Buffer>{},
                      collective::Settings{.place = on_gpus ? leader_ : Place::cores()});
}

}  // namespace starmeans::kmeans
