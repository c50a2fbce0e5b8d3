#include "runtime/core/step_clock.hpp"

#if STARMEANS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace starmeans {

void StepClock::mark([[maybe_unused]] const Gpu* gpu) {
#if STARMEANS_CUDA
  if (gpu != nullptr) {
    cudaEvent_t event = nullptr;
    cudaEventCreate(&event);
    events_.emplace_back(event, cudaEventDestroy);
    cudaEventRecord(event, gpu->stream);
  }
#endif
  if (times_.empty()) times_.reserve(16);
  times_.push_back(stopwatch_.seconds());
}

double StepClock::seconds(std::size_t step) const {
#if STARMEANS_CUDA
  if (!events_.empty()) {
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, events_[step].get(), events_[step + 1].get());
    return milliseconds * 1e-3;
  }
#endif
  return times_[step + 1] - times_[step];
}

}  // namespace starmeans
