#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "codelets/cost.hpp"

/// The arithmetic of performance models.
namespace starmeans {

/// One call of an operation, as its model sees it.
struct Work {
  const char* operation = nullptr;
  Cost cost;
  std::uint32_t footprint = 0;  ///< A hash of the cost and of the arrays' sizes.
};

/// What the calls with one footprint took.
struct Timing {
  std::uint32_t footprint = 0;
  double bytes = 0;
  double flops = 0;
  double seconds = 0;
  double deviation = 0;
  unsigned samples = 0;
};

enum WorkerKind : std::uint8_t { cpu_worker, gpu_worker };
inline constexpr std::array worker_kinds = {cpu_worker, gpu_worker};

/// An operation's timings on each kind of worker, oldest first.
using TimeModel = std::array<std::vector<Timing>, worker_kinds.size()>;

struct Weighted {
  double value = 0;
  double weight = 1;
};

/// Of a list that is not empty.
double median(std::vector<Weighted> values);

/// The median stands for the calls, because a few meet a page fault or lose their core.
Timing summarise(const Work& work, std::span<const double> seconds);

/// Adds a timing. One with the same footprint is averaged with it, or replaced.
void add_timing(std::vector<Timing>& timings, const Timing& timing, bool replace);

/// The seconds of the timing with this footprint. Failing that, of a + b·bytes + c·flops, fitted to
/// the nearest timings, of which there must be one.
double predict_seconds(std::span<const Timing> timings, const Timing& call);

}  // namespace starmeans
