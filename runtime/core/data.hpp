#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "codelets/operands.hpp"
#include "runtime/core/host_array.hpp"

struct _starpu_data_state;  // NOLINT(bugprone-reserved-identifier): StarPU's handle.

namespace starmeans {

/// The untyped part of Data. It is registered with StarPU when a task first names it.
class Handle {
 public:
  Handle() = default;
  Handle(void* home, std::size_t count, std::size_t element_size);
  Handle(Handle&& other) noexcept { *this = std::move(other); }
  Handle& operator=(Handle&& other) noexcept;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { discard(); }

  [[nodiscard]] std::size_t size() const { return state_.count; }
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// Waits for the tasks that use the data, brings it home, and frees all other copies.
  void send_home();

  /// As send_home, but what tasks have written may be lost.
  void discard();

  /// Starts to bring the data home, once the tasks submitted so far have written it.
  void start_home();

  /// Waits until the home holds what the tasks submitted so far write.
  void wait_home();

  /// Gives copies room for `count` elements and keeps them when freed, for other data to reuse.
  void share_buffers(std::size_t count) { state_.shared_count = count; }

  /// Copies on this GPU are never evicted, and its tasks need not wait for one another to use them.
  /// A negative number is none.
  void keep_on(int gpu) { state_.kept_on = gpu; }

  /// The home is not contiguous, but runs of `length` elements that begin `stride` apart. Copies on
  /// GPUs have no gaps. Only for data that shares buffers, and that only GPU tasks use.
  void lie_in_runs(std::size_t length, std::size_t stride) {
    state_.run_length = length;
    state_.run_stride = stride;
  }

  /// GPU tasks submitted from now on get the host's copy, which must be pinned.
  void leave_on_host(bool leave) { state_.left_on_host = leave; }
  [[nodiscard]] bool left_on_host() const { return state_.left_on_host; }

  /// The StarPU handle, up to date with all that tasks have been told to write.
  _starpu_data_state* registered();

  /// The StarPU handle for a task on `gpu`, or on the cores if that is negative, and the access to
  /// declare. A GPU runs its tasks in order on one stream. So, once it alone holds kept data, its
  /// writes are declared as reads, and StarPU launches each task while the last still runs.
  std::pair<_starpu_data_state*, Access> for_task(int gpu, Access access);

  /// The memory for a task that the calling thread runs, without StarPU.
  void* for_caller();

 protected:
  [[nodiscard]] void* home() const { return state_.home; }

 private:
  struct State {
    void* home = nullptr;
    std::size_t count = 0;
    std::size_t element_size = 0;
    std::size_t shared_count = 0;
    std::size_t run_length = 0;
    std::size_t run_stride = 0;
    int kept_on = -1;
    bool left_on_host = false;
    bool only_on_gpu = false;  ///< Nothing else has used it since a declared write there.
    bool has_undeclared_writes = false;
    _starpu_data_state* handle = nullptr;
    std::shared_ptr<void> stand_in{};  ///< For a home, to the calling thread.
  };

  void register_once();
  void declare_writes();

  State state_;
};

/// An array that tasks take as an operand and StarPU moves to wherever they run. Tasks cannot
/// write a Data<const T>.
template <class T>
class Data : public Handle {
  using Element = std::remove_const_t<T>;

 public:
  Data() = default;

  /// Its home is the caller's memory, which must outlive it.
  explicit Data(std::span<T> home)
      : Handle(const_cast<Element*>(home.data()), home.size(), sizeof(T)) {}

  /// With no home and no contents: it exists only where tasks write it.
  static Data temporary(std::size_t count) { return Data(nullptr, count); }

  /// With a zeroed home of its own.
  static Data owned(std::size_t count) {
    HostArray<Element> home(count);
    Data data(home.data(), count);
    data.owned_ = std::move(home);
    return data;
  }

  Data(Data&&) noexcept = default;
  Data& operator=(Data&&) noexcept = default;
  Data(const Data&) = delete;
  Data& operator=(const Data&) = delete;
  ~Data() { discard(); }

  /// The current contents, valid until a task that writes them is submitted.
  [[nodiscard]] std::span<const T> read() {
    wait_home();
    return {static_cast<const T*>(home()), size()};
  }

  /// The current contents, to be changed before the next task that uses them is submitted.
  [[nodiscard]] std::span<T> modify() {
    send_home();
    return {static_cast<T*>(home()), size()};
  }

 private:
  Data(void* home, std::size_t count) : Handle(home, count, sizeof(T)) {}

  HostArray<Element> owned_;
};

}  // namespace starmeans
