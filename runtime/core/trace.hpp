#pragma once

namespace starmeans {

/// Marks the start of an iteration in the trace that STARPU_FXT_TRACE=1 records. Tasks that are
/// submitted while this exists carry its number.
class IterationMark {
 public:
  explicit IterationMark(unsigned iteration);
  ~IterationMark();
  IterationMark(const IterationMark&) = delete;
  IterationMark& operator=(const IterationMark&) = delete;
};

}  // namespace starmeans
