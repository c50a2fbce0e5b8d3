#include "runtime/core/trace.hpp"

#include <string>

#include "runtime/core/starpu_api.hpp"

namespace starmeans {

IterationMark::IterationMark(unsigned iteration) {
  starpu_iteration_push(iteration);
  starpu_fxt_trace_user_event_string(("iteration " + std::to_string(iteration)).c_str());
}

IterationMark::~IterationMark() { starpu_iteration_pop(); }

}  // namespace starmeans
