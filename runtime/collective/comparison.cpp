#include "runtime/collective/comparison.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <optional>

#include "runtime/collective/device.hpp"
#include "runtime/collective/mapping.hpp"
#include "runtime/collective/standard.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/gpu_memory.hpp"
#include "runtime/core/mpi_session.hpp"
#include "runtime/core/stopwatch.hpp"

namespace starmeans::collective {
namespace {

using Bytes = std::span<std::byte>;

int call_mpi(Standard standard, const Trial& trial, const void* from, void* to, int count) {
  const std::array types = {MPI_INT8_T,  MPI_UINT8_T,  MPI_INT32_T, MPI_UINT32_T,
                            MPI_INT64_T, MPI_UINT64_T, MPI_FLOAT,   MPI_DOUBLE};
  const std::array operations = {MPI_SUM, MPI_MIN, MPI_MAX};
  MPI_Datatype type = types[static_cast<std::size_t>(trial.scalar)];
  MPI_Op operation = operations[static_cast<std::size_t>(trial.operation)];
  MPI_Comm all = MPI_COMM_WORLD;
  switch (standard) {
    case Standard::broadcast:
      return MPI_Bcast(to, count, type, trial.root, all);
    case Standard::reduce:
      return MPI_Reduce(from, to, count, type, operation, trial.root, all);
    case Standard::gather:
      return MPI_Gather(from, count, type, to, count, type, trial.root, all);
    case Standard::scatter:
      return MPI_Scatter(from, count, type, to, count, type, trial.root, all);
    case Standard::all_gather:
      return MPI_Allgather(from, count, type, to, count, type, all);
    case Standard::reduce_scatter:
      return MPI_Reduce_scatter_block(from, to, count, type, operation, all);
    case Standard::all_to_all:
      return MPI_Alltoall(from, count, type, to, count, type, all);
    case Standard::all_reduce:
      break;
  }
  return MPI_Allreduce(from, to, count, type, operation, all);
}

/// Whole numbers, so small that floating-point sums are exact in any order.
void fill(Bytes bytes, Scalar scalar, const Ranks& ranks, std::uint64_t seed) {
  const std::uint64_t values = std::max((1 << 23) / ranks.size(), 2);
  with_type(scalar, [&](auto zero) {
    using T = decltype(zero);
    std::uint64_t state = seed * ranks.size() + ranks.rank() + 1;
    for (T& element : std::span(reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T))) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      element = static_cast<T>(static_cast<std::int64_t>((state >> 32) * values >> 32) -
                               static_cast<std::int64_t>(values / 2));
    }
  });
}

/// The root of a broadcast has its input there.
void reset(Bytes output, Bytes input, bool broadcasts) {
  if (broadcasts) {
    std::ranges::copy(input, output.begin());
  } else {
    std::ranges::fill(output, std::byte{0x5a});
  }
}

/// Collective.
double median_seconds(const Ranks& ranks, int repeats, const std::function<void()>& prepare,
                      const std::function<void()>& work) {
  std::vector<double> seconds(repeats);
  for (double& taken : seconds) {
    prepare();
    MPI_Barrier(MPI_COMM_WORLD);
    const Stopwatch stopwatch;
    work();
    taken = stopwatch.seconds();
  }
  const std::vector<double> all = ranks.join(std::span<const double>(seconds));
  for (std::size_t index = 0; index < all.size(); ++index) {
    seconds[index % repeats] = std::max(seconds[index % repeats], all[index]);
  }
  std::ranges::nth_element(seconds, seconds.begin() + repeats / 2);
  return seconds[repeats / 2];
}

/// Without a launcher, nothing else has started MPI.
void start_mpi() {
  if (mpi_is_running()) return;
  MPI_Init(nullptr, nullptr);
  std::atexit([] { MPI_Finalize(); });
}

}  // namespace

Description describe(Standard standard, const Trial& trial, int ranks, std::size_t count) {
  Description description(ranks, trial.scalar);
  constexpr Slice from{0};
  constexpr Slice to{1};
  const std::array<std::function<void()>, 8> adders = {
      [&] { broadcast(description, trial.root, to, to, count); },
      [&] { reduce(description, trial.root, from, to, count, trial.operation); },
      [&] { gather(description, trial.root, from, to, count); },
      [&] { scatter(description, trial.root, from, to, count); },
      [&] { all_gather(description, from, to, count); },
      [&] { reduce_scatter(description, from, to, count, trial.operation); },
      [&] { all_to_all(description, from, to, count); },
      [&] { all_reduce(description, from, to, count, trial.operation); }};
  adders[static_cast<std::size_t>(standard)]();
  return description;
}

/// Each pair is what a rank gives, and what it gets.
struct Comparison::Arrays {
  std::vector<std::shared_ptr<void>> memory;
  std::array<Bytes, 2> ours;
  std::array<Bytes, 2> theirs;  ///< On the host, in huge pages.
  Bytes fetched;                ///< A copy of our result, if that is on a GPU.
  Bytes their_result;           ///< Where MPI's ends up, if that is on a GPU.
  std::vector<Pin> pins;
  std::optional<Stream> stream;
  std::uint64_t seed = 0;

  Bytes keep(std::shared_ptr<void> array, std::size_t bytes) {
    return {static_cast<std::byte*>(memory.emplace_back(std::move(array)).get()), bytes};
  }

  void copy(Bytes to, Bytes from, std::size_t bytes) {
    if (bytes == 0) return;
    if (!stream) return void(std::memcpy(to.data(), from.data(), bytes));
    stream->copy(to.data(), from.data(), bytes);
    stream->synchronize();
  }
};

Comparison::Comparison(Runtime& runtime, const Trial& trial)
    : runtime_(runtime), trial_(trial), arrays_(std::make_unique<Arrays>()) {
  const Ranks& ranks = runtime.ranks();
  const std::size_t element = size_of(trial.scalar);
  const std::size_t bytes = std::max<std::size_t>(trial.bytes / element, ranks.size()) * element;
  const Place place = trial.settings.place;
  ranks.together([&] {
    if (trial.root >= ranks.size()) {
      throw InputError(
          fmt::format("the root is {}, but the ranks are 0 to {}", trial.root, ranks.size() - 1));
    }
    if (bytes / element > INT_MAX) {
      throw InputError(fmt::format("{} bytes are more than the {} that MPI takes in one call",
                                   trial.bytes, INT_MAX * element));
    }
    check_place(place);
    // Two more for what MPI and the plan set aside.
    const std::size_t needed = 6 * bytes * ranks.host_size();
    if (const std::size_t available = available_host_memory(); needed > available) {
      throw InputError(fmt::format(
          "buffers of {} bytes need {} bytes of this host's memory, and {} are available",
          trial.bytes, needed, available));
    }
  });
  ranks.together([&] {
    Arrays& arrays = *arrays_;
    for (Bytes& array : arrays.ours) {
      array = arrays.keep(!trial.ordinary_buffers ? allocate_shared(bytes, 1, place)
                          : place.is_gpu()        ? allocate_on_gpu(bytes, place.gpu)
                                                  : allocate_pages(bytes),
                          bytes);
    }
    for (Bytes& array : arrays.theirs) array = arrays.keep(allocate_pages(bytes), bytes);
    fill(arrays.theirs[0], trial.scalar, ranks, arrays.seed++);
    if (place.is_gpu()) {
      arrays.stream.emplace(place.gpu);
      arrays.fetched = arrays.keep(allocate_pages(bytes), bytes);
      arrays.their_result = arrays.keep(allocate_on_gpu(bytes, place.gpu), bytes);
      for (const Bytes array : {arrays.theirs[0], arrays.theirs[1], arrays.fetched}) {
        if (!arrays.pins.emplace_back(array).holds()) throw Error("CUDA could not pin host memory");
      }
    }
  });
  start_mpi();
}

Comparison::~Comparison() = default;

Verdict Comparison::measure(Standard standard) {
  const Ranks& ranks = runtime_.ranks();
  Arrays& arrays = *arrays_;
  const std::size_t element = size_of(trial_.scalar);
  const std::size_t blocks = has_blocks(standard) ? ranks.size() : 1;
  const std::size_t count = std::max<std::size_t>(trial_.bytes / element / blocks, 1);
  const Description description = describe(standard, trial_, ranks.size(), count);
  Collective collective(runtime_, description, {arrays.ours[0], arrays.ours[1]}, trial_.settings);

  const std::vector<BufferUse> uses = description.uses(ranks.rank());
  const std::size_t given = uses[0].extent * element;
  const std::size_t got = uses[1].extent * element;
  const bool broadcasts = standard == Standard::broadcast && ranks.rank() == trial_.root;
  const auto run_mpi = [&] {
    if (arrays.stream) {
      arrays.copy(arrays.theirs[broadcasts], arrays.ours[broadcasts], broadcasts ? got : given);
    }
    call_mpi(standard, trial_, arrays.theirs[0].data(), arrays.theirs[1].data(),
             static_cast<int>(count));
    if (arrays.stream && !broadcasts) arrays.copy(arrays.their_result, arrays.theirs[1], got);
  };
  const std::size_t whole = arrays.ours[1].size();
  const auto results_match = [&] {
    // New input, so that nothing left by an earlier run can pass for the result.
    const Bytes input = arrays.theirs[0];
    std::memmove(input.data(), input.data() + element, whole - element);
    fill(input.last(element), trial_.scalar, ranks, arrays.seed++);
    reset(arrays.theirs[1], input, broadcasts);
    for (const int buffer : {0, 1}) arrays.copy(arrays.ours[buffer], arrays.theirs[buffer], whole);
    run_mpi();
    collective.run();
    if (arrays.stream) arrays.copy(arrays.fetched, arrays.ours[1], whole);
    // All of the buffer is compared, so a write out of place shows too.
    const Bytes result = arrays.stream ? arrays.fetched : arrays.ours[1];
    return std::memcmp(result.data(), arrays.theirs[1].data(), whole) == 0;
  };
  // As in real use, each rank has just written its buffers, so no other rank's cache holds them.
  const auto rewrite = [&](const std::array<Bytes, 2>& buffers, Bytes input) {
    if (arrays.stream || whole > (std::size_t{8} << 20)) return;
    std::ranges::copy(input, buffers[0].begin());
    reset(buffers[1], input, broadcasts);
  };

  bool correct = results_match();
  Verdict verdict;
  verdict.bytes = count * blocks * element;
  verdict.repeats = trial_.repeats > 0
                        ? trial_.repeats
                        : static_cast<int>(std::clamp<std::size_t>((1 << 27) / whole, 5, 201) | 1);
  verdict.mpi_seconds = median_seconds(
      ranks, verdict.repeats, [&] { rewrite(arrays.theirs, arrays.ours[0]); }, run_mpi);
  verdict.seconds = median_seconds(
      ranks, verdict.repeats, [&] { rewrite(arrays.ours, arrays.theirs[0]); },
      [&] { collective.run(); });
  correct &= results_match();
  verdict.correct = std::ranges::min(ranks.gather(correct ? 1 : 0)) == 1;
  verdict.settings = collective.settings();
  verdict.bytes_per_level = collective.bytes_per_level();
  verdict.explanation = collective.explain();
  return verdict;
}

}  // namespace starmeans::collective
