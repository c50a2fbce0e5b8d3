#include "runtime/core/data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/poll.hpp"
#include "runtime/core/staging.hpp"
#include "runtime/core/starpu_api.hpp"
#include "runtime/core/task.hpp"

namespace starmeans {
namespace {

/// StarPU keeps freed buffers for reuse, unless told not to, and offers no way to give them back.
starpu_data_interface_ops* vectors(bool cached) {
  static std::array<starpu_data_interface_ops, 2> operations = [] {
    starpu_data_interface_ops kept = starpu_interface_vector_ops;
    kept.copy_methods = Staging::copy_methods();
    starpu_data_interface_ops freed = kept;
    freed.dontcache = 1;
    return std::array{freed, kept};
  }();
  return &operations[cached ? 1 : 0];
}

}  // namespace

Handle::Handle(void* home, std::size_t count, std::size_t element_size)
    : state_{.home = home, .count = count, .element_size = element_size} {
  if (count > std::numeric_limits<std::uint32_t>::max()) {
    throw InputError(fmt::format(
        "the job needs an array of {} elements, and StarPU allows fewer than 2^32; use fewer "
        "clusters or columns",
        count));
  }
}

Handle& Handle::operator=(Handle&& other) noexcept {
  discard();
  state_ = std::exchange(other.state_, {});
  return *this;
}

void Handle::register_once() {
  if (state_.handle != nullptr) return;
  if (state_.run_length > 0) {
    // Tasks find a matrix's address where they would a vector's.
    static_assert(offsetof(starpu_matrix_interface, ptr) == offsetof(starpu_vector_interface, ptr));
    return starpu_matrix_data_register_allocsize(
        &state_.handle, STARPU_MAIN_RAM, reinterpret_cast<std::uintptr_t>(state_.home),
        static_cast<std::uint32_t>(state_.run_stride),
        static_cast<std::uint32_t>(state_.run_length),
        static_cast<std::uint32_t>(state_.count / state_.run_length), state_.element_size,
        std::max(state_.count, state_.shared_count) * state_.element_size);
  }
  starpu_vector_interface vector{};
  vector.id = STARPU_VECTOR_INTERFACE_ID;
  vector.ptr = vector.dev_handle = reinterpret_cast<std::uintptr_t>(state_.home);
  vector.nx = static_cast<std::uint32_t>(state_.count);
  vector.elemsize = state_.element_size;
  vector.allocsize = std::max(state_.count, state_.shared_count) * state_.element_size;
  starpu_data_register(&state_.handle, state_.home != nullptr ? STARPU_MAIN_RAM : -1, &vector,
                       vectors(state_.shared_count > 0));
  if (state_.kept_on >= 0) {
    starpu_data_set_wt_mask(state_.handle, 1U << machine().gpu(state_.kept_on).memory_node);
  }
}

void Handle::declare_writes() {
  state_.only_on_gpu = false;
  if (!std::exchange(state_.has_undeclared_writes, false)) return;
  Task::declare_write(Place{state_.kept_on}, *this);
  state_.only_on_gpu = false;
}

_starpu_data_state* Handle::registered() {
  register_once();
  declare_writes();
  return state_.handle;
}

std::pair<_starpu_data_state*, Access> Handle::for_task(int gpu, Access access) {
  if (gpu < 0 || gpu != state_.kept_on) return {registered(), access};
  register_once();
  if (access == Access::read) return {state_.handle, access};
  state_.has_undeclared_writes = std::exchange(state_.only_on_gpu, true);
  if (state_.has_undeclared_writes) return {state_.handle, Access::read};
  const bool keeps_contents = access == Access::modify || access == Access::commute;
  return {state_.handle, keeps_contents ? Access::modify : Access::write};
}

void* Handle::for_caller() {
  if (state_.home != nullptr) return state_.home;
  if (!state_.stand_in) state_.stand_in = allocate_pages(state_.count * state_.element_size);
  return state_.stand_in.get();
}

void Handle::send_home() {
  if (state_.handle == nullptr) return;
  starpu_data_unregister(registered());
  state_.handle = nullptr;
}

void Handle::discard() {
  if (state_.handle == nullptr) return;
  state_.only_on_gpu = state_.has_undeclared_writes = false;
  starpu_data_unregister_no_coherency(std::exchange(state_.handle, nullptr));
}

void Handle::start_home() {
  if (state_.handle == nullptr) return;
  declare_writes();
  starpu_data_acquire_cb(
      state_.handle, STARPU_R,
      [](void* handle) { starpu_data_release(static_cast<starpu_data_handle_t>(handle)); },
      state_.handle);
}

void Handle::wait_home() {
  if (state_.handle == nullptr) return;
  declare_writes();
  if (machine().gpus.empty()) {
    starpu_data_acquire(state_.handle, STARPU_R);
  } else {
    // Waking a thread can take longer than a GPU's whole iteration.
    std::atomic<bool> arrived = false;
    starpu_data_acquire_cb(
        state_.handle, STARPU_R, [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; },
        &arrived);
    poll_until([&] { return arrived.load(); });
  }
  starpu_data_release(state_.handle);
}

}  // namespace starmeans
