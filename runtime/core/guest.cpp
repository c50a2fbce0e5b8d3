#include "runtime/core/guest.hpp"

#include <cerrno>
#include <cstdint>
#include <utility>

#include "runtime/core/machine.hpp"
#include "runtime/core/starpu_api.hpp"

namespace starmeans {
namespace {

/// StarPU empties its cache of buffers only for an allocation that has failed. So this data claims
/// to be huge, fails once, and then takes nothing.
void empty_buffer_cache(unsigned node) {
  static bool has_failed = false;
  static starpu_data_interface_ops operations = [] {
    starpu_data_interface_ops probe = starpu_interface_vector_ops;
    probe.dontcache = 1;
    probe.allocate_data_on_node = [](void* /*vector*/, unsigned /*node*/) -> starpu_ssize_t {
      return std::exchange(has_failed, true) ? 0 : -ENOMEM;
    };
    probe.free_data_on_node = [](void* /*vector*/, unsigned /*node*/) {};
    return probe;
  }();
  has_failed = false;
  starpu_vector_interface vector{};
  vector.id = STARPU_VECTOR_INTERFACE_ID;
  vector.nx = 1;
  vector.elemsize = vector.allocsize = starpu_memory_get_used(node);
  starpu_data_handle_t handle = nullptr;
  starpu_data_register(&handle, -1, &vector, &operations);
  starpu_data_acquire_on_node(handle, static_cast<int>(node), STARPU_W);
  starpu_data_release_on_node(handle, static_cast<int>(node));
  starpu_data_unregister_no_coherency(handle);
}

}  // namespace

Alone::Alone(Runtime& runtime)
    : runtime_(runtime), previous_(std::exchange(runtime.current_ranks_, &ranks_)) {}

Alone::~Alone() { runtime_.current_ranks_ = previous_; }

OnCaller::OnCaller(Runtime& runtime)
    : alone_(runtime), previous_(std::exchange(machine().on_caller, true)) {}

OnCaller::~OnCaller() { machine().on_caller = previous_; }

void set_interrupted(bool interrupted) noexcept { Machine::interrupted = interrupted; }

void release_gpu_memory(Runtime& runtime) {
  for (int gpu = 0; gpu < runtime.gpus(); ++gpu) {
    const unsigned node = machine().gpu(gpu).memory_node;
    if (starpu_memory_get_used(node) == 0) continue;
    const Awake awake(runtime);
    empty_buffer_cache(node);
  }
}

}  // namespace starmeans
