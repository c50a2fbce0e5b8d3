#include "runtime/kmeans/cpu_share.hpp"

#include <algorithm>

#include "codelets/kmeans/assign.hpp"

namespace starmeans::kmeans {

double CpuShare::link_bytes(Pass pass, std::size_t share) {
  return static_cast<double>((pass.batches - share) * pass.batch_bytes + pass.other_bytes);
}

double CpuShare::guessed_seconds(Pass pass, std::size_t share) const {
  const auto columns = static_cast<double>(columns_);
  const double row_seconds = 2e-8 + columns * (pass.clusters == 0 ? 1e-9 : 2e-9);
  // Idle cores help to assign a batch; one core does the rest of it.
  const std::size_t piece = Assign::rows_per_core(pass.clusters, columns_);
  const std::size_t assigned =
      std::min(piece, batch_rows_) * ceil_div(share * ceil_div(batch_rows_, piece), workers_);
  return static_cast<double>(ceil_div(share, workers_)) *
             (1e-4 + static_cast<double>(batch_rows_) * row_seconds) +
         static_cast<double>(assigned) * columns * 2e-11 * static_cast<double>(pass.clusters);
}

std::size_t CpuShare::of(Pass pass) const {
  // Guessing a fast link keeps the cores from holding up the first pass.
  const double rate = link_rate_ > 0 ? link_rate_ : 55e9 * static_cast<double>(gpus_);
  // The margin is for a core that runs late.
  const auto cores_finish_first = [&](std::size_t share) {
    return 1.15 * slowness_[pass.clusters > 0 ? 1 : 0] * guessed_seconds(pass, share) <=
           link_bytes(pass, share) / rate;
  };
  std::size_t share = 0;
  while (workers_ > 0 && share < pass.batches && cores_finish_first(share + 1)) ++share;
  return share;
}

std::size_t CpuShare::begin(Pass pass, bool cores_free) {
  if (share_ > 0) {
    slowness_[pass_.clusters > 0 ? 1 : 0] = finished_after_ / guessed_seconds(pass_, share_);
  }
  pass_ = pass;
  share_ = cores_free ? of(pass) : 0;
  stopwatch_ = {};
  return share_;
}

void CpuShare::link_done() {
  link_rate_ = std::max(link_rate_, link_bytes(pass_, share_) / stopwatch_.seconds());
}

}  // namespace starmeans::kmeans
