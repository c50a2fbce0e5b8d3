#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "codelets/operands.hpp"
#include "runtime/core/stopwatch.hpp"

struct CUevent_st;

namespace starmeans {

/// Times the steps of one task. A GPU's are only enqueued, so events in its stream time them.
class StepClock {
 public:
  /// Call before the first step and after each. `gpu` is null on a core.
  void mark(const Gpu* gpu);

  /// The steps that were marked, and the time of one, once the task has ended.
  [[nodiscard]] std::size_t steps() const { return times_.empty() ? 0 : times_.size() - 1; }
  [[nodiscard]] double seconds(std::size_t step) const;

 private:
  Stopwatch stopwatch_;
  std::vector<double> times_;
  std::vector<std::shared_ptr<CUevent_st>> events_;
};

}  // namespace starmeans
