#include "runtime/cpd/cpd.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codelets/blas.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/stopwatch.hpp"
#include "runtime/core/trace.hpp"
#include "runtime/core/traffic.hpp"
#include "runtime/cpd/als.hpp"
#include "runtime/cpd/checks.hpp"
#include "runtime/cpd/factors.hpp"
#include "runtime/cpd/partition.hpp"
#include "runtime/cpd/sorting.hpp"

namespace starmeans::cpd {
namespace {

template <class T>
T sum_over(const Ranks& ranks, T value) {
  const std::vector<T> all = ranks.gather(value);
  return std::accumulate(all.begin(), all.end(), T{0});
}

template <class T>
T max_over(const Ranks& ranks, T value) {
  return std::ranges::max(ranks.gather(value));
}

/// The values are worked with times a power of two, which brings the largest near 1.
struct Scaling {
  double scale = 1;
  double squared_norm = 0;  ///< Of the scaled values, as they are stored.
};

Scaling scaling_of(Runtime& runtime, const Tensor& tensor, RowFormat format) {
  constexpr std::size_t piece = 1U << 14;
  std::vector<double> parts(ceil_div(tensor.count(), piece) + 1);
  const auto fold = [&](auto step) {
    runtime.parallel_for(parts.size() - 1, [&](std::size_t part) {
      const double* const first = &tensor.values[part * piece];
      parts[part] =
          std::accumulate(first, first + std::min(piece, tensor.count() - part * piece), 0.0, step);
    });
  };
  fold([](double most, double value) { return std::max(most, std::abs(value)); });
  const double largest = max_over(runtime.ranks(), std::ranges::max(parts));
  if (largest == 0) throw InputError("every value of the tensor is 0, so there is nothing to fit");
  const double scale = std::ldexp(1.0, -std::max(std::ilogb(largest), -1000));
  format.with_type([&]<class T>(T) {
    fold([scale](double sum, double value) {
      const double stored = static_cast<T>(value * scale);
      return sum + stored * stored;
    });
  });
  return {scale, sum_over(runtime.ranks(), std::accumulate(parts.begin(), parts.end(), 0.0))};
}

/// A rank's GPU, and the bytes there that are left for nonzeros.
struct Room {
  int gpu = 0;
  std::size_t bytes = 0;
};

std::optional<Room> room_on_gpu(const Runtime& runtime, const Tuning& tuning, std::size_t needed) {
  if (runtime.gpus() == 0) return std::nullopt;
  const int gpu = runtime.ranks().host_rank() % runtime.gpus();
  const std::size_t budget = std::min(gpu_budget(runtime, gpu), tuning.gpu_memory.value_or(~0UL));
  if (budget < needed) return std::nullopt;
  return Room{gpu, budget - needed};
}

/// As many batches as fit stay on the GPU. Kernels read the others from pinned host memory, which
/// takes no buffers and is as fast as a copy. Returns false if the system will not pin them.
bool place_batches(std::span<StoredMode> stored, Room room, Result& result) {
  std::vector<std::pair<Batch*, bool>> stays;
  std::size_t resident = 0;
  for (StoredMode& mode : stored) {
    for (Batch& batch : mode.batches) {
      const std::span<const std::byte> bytes = std::as_bytes(batch.words.span());
      const bool fits = resident + bytes.size() <= room.bytes;
      batch.pin = Pin(bytes);
      if (!fits && !batch.pin.holds()) return false;
      resident += fits ? bytes.size() : 0;
      stays.emplace_back(&batch, fits);
    }
  }
  for (const auto& [batch, fits] : stays) {
    fits ? batch->data.keep_on(room.gpu) : batch->data.leave_on_host(true);
  }
  result.resident_bytes = resident;
  return true;
}

/// By this rank, since the process started.
Volume sent_so_far() {
  const Traffic traffic = sent_traffic();
  return {traffic.messages - later_fragments_sent(), traffic.messages, traffic.bytes};
}

void iterate(Runtime& runtime, Als& als, std::span<StoredMode> stored, double squared_norm,
             const Parameters& parameters, Result& result) {
  const Ranks& ranks = runtime.ranks();
  Volume sent;
  std::optional<double> fit;
  std::exception_ptr interruption;
  ranks.together([] {});
  ranks.without_fail([&] {
    while (result.fits.size() < parameters.max_iter && !result.converged) {
      const auto iteration = static_cast<unsigned>(result.fits.size() + 1);
      const IterationMark mark(iteration);
      const Stopwatch stopwatch;
      const Volume before = sent_so_far();
      fit = als.iterate(stored, squared_norm, interruption != nullptr);
      if (!fit || !std::isfinite(*fit)) break;
      const Volume after = sent_so_far();
      sent = {after.messages - before.messages, after.fragments - before.fragments,
              after.bytes - before.bytes};
      result.converged = iteration > 1 && std::abs(*fit - result.fit()) < parameters.tol;
      result.fits.push_back(*fit);
      result.iteration_seconds.push_back(stopwatch.seconds());
      try {
        if (parameters.progress) parameters.progress(iteration, *fit);
      } catch (...) {
        // Other ranks learn of it with the next fit.
        interruption = std::current_exception();
        if (ranks.size() == 1) break;
      }
    }
    als.finish(result.seconds);
  });
  runtime.check();
  ranks.together([&] {
    if (interruption) std::rethrow_exception(interruption);
  });
  if (!std::isfinite(fit.value())) {
    throw Error("the factors overflowed; use float64, or another start");
  }
  result.volume = {max_over(ranks, sent.messages), max_over(ranks, sent.fragments),
                   max_over(ranks, sent.bytes), sum_over(ranks, sent.bytes)};
}

Result decompose_checked(Runtime& runtime, Tensor tensor, const Parameters& parameters) {
  const Ranks& ranks = runtime.ranks();
  const SerialBlas serial;
  const Awake awake(runtime);
  Result result;

  const Stopwatch stopwatch;
  std::uint64_t duplicates = partition(runtime, tensor, parameters.distribution);
  check_room(ranks, tensor, parameters);
  const Layout layout = lay_out(runtime, tensor, parameters);
  result.exchange = layout.exchange;
  result.seconds.partition = stopwatch.seconds();

  sort_by(runtime, tensor, sorting_order(tensor));
  duplicates += merge_duplicates(runtime, tensor, tensor.order());
  result.duplicates = sum_over(ranks, duplicates);
  result.nonzeros = sum_over(ranks, tensor.count());
  const Scaling scaling = scaling_of(runtime, tensor, layout.format);
  const ModelShape shape{layout.format, tensor.order()};
  std::vector<double> state(shape.size());
  HostArray<Line> factors(layout.rows() * layout.format.lines());
  {
    Pin pin;
    Als als(ranks, layout, factors.span(), state);
    const std::optional<Room> room = room_on_gpu(runtime, parameters.tuning, als.bytes());
    std::vector<StoredMode> stored = store(runtime, std::move(tensor), scaling.scale, layout,
                                           parameters.tuning, room.has_value());
    start_factors(runtime, layout, parameters, factors.span(), state);
    result.on_gpu = room && place_batches(stored, *room, result);
    if (result.on_gpu) {
      pin = pin_for_writing(runtime, std::as_writable_bytes(factors.span()));
      als.use_gpu(room->gpu);
    }
    for (const StoredMode& mode : stored) {
      result.storages.push_back(mode.storage);
      for (const Batch& batch : mode.batches)
        result.stored_bytes += batch.words.span().size_bytes();
    }
    result.seconds.build = stopwatch.seconds() - result.seconds.partition;
    iterate(runtime, als, stored, scaling.squared_norm, parameters, result);
  }

  result.factors = collect_factors(runtime, layout, factors.span(), state);
  for (const double lambda : shape.lambda(std::span(state))) {
    result.lambda.push_back(lambda / scaling.scale);
  }
  result.ranks_on_cores = ranks.join<int>(std::vector(result.on_gpu ? 0 : 1, ranks.rank()));
  PhaseSeconds& own = result.seconds;
  for (double* phase : {&own.partition, &own.build, &own.mttkrp, &own.solve, &own.exchange}) {
    *phase = max_over(ranks, *phase);
  }
  return result;
}

}  // namespace

Result decompose(Runtime& runtime, Tensor&& tensor, const Parameters& parameters) {
  Result result;
  runtime.ranks().together([&] {
    check_job(runtime, tensor.view(), parameters);
    result = decompose_checked(runtime, std::move(tensor), parameters);
  });
  return result;
}

Result decompose(Runtime& runtime, TensorView tensor, const Parameters& parameters) {
  Result result;
  runtime.ranks().together([&] {
    check_job(runtime, tensor, parameters);
    Tensor copy =
        Tensor::with_room({tensor.sizes.begin(), tensor.sizes.end()}, tensor.values.size());
    std::ranges::copy(tensor.indices, copy.indices.begin());
    std::ranges::copy(tensor.values, copy.values.begin());
    result = decompose_checked(runtime, std::move(copy), parameters);
  });
  return result;
}

}  // namespace starmeans::cpd
