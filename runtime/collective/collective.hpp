#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime/collective/allocate.hpp"
#include "runtime/collective/description.hpp"
#include "runtime/collective/settings.hpp"
#include "runtime/core/runtime.hpp"

namespace starmeans {

class Handle;
template <class T>
class Data;

}  // namespace starmeans

namespace starmeans::collective {

/// A rank's memory for one buffer of a description. `{}` stands for one that the rank does not use.
struct Buffer {
  Buffer() = default;
  template <class T>
  Buffer(std::span<T> memory)
      : address(const_cast<std::remove_const_t<T>*>(memory.data())),
        bytes(memory.size_bytes()),
        writable(!std::is_const_v<T>),
        scalar(find_scalar<T>()) {}

  void* address = nullptr;
  std::size_t bytes = 0;
  bool writable = false;
  std::optional<Scalar> scalar;
};

/// The same as a data handle.
struct DataBuffer {
  DataBuffer() = default;
  template <class T>
  DataBuffer(Data<T>& data)
      : handle(&data),
        bytes(data.size() * sizeof(T)),
        writable(!std::is_const_v<T>),
        scalar(find_scalar<T>()) {}

  Handle* handle = nullptr;
  std::size_t bytes = 0;
  bool writable = false;
  std::optional<Scalar> scalar;
};

/// A description, planned once for this machine, to run many times. Every rank runs it equally
/// often, and the runs of one Collective take place in order. It must not outlive the Runtime.
class Collective {
 public:
  /// Collective. All ranks throw InputError if they disagree, or if the description, the settings
  /// or the buffers are wrong on any of them.
  ///
  /// With `buffers`, every run uses those. Without, each run names its own, and what crosses shared
  /// memory passes through a few chunks of scratch space.
  Collective(Runtime& runtime, const Description& description,
             const std::vector<Buffer>& buffers = {}, const Settings& settings = {});
  Collective(Collective&&) noexcept;
  Collective& operator=(Collective&&) noexcept;
  /// Waits for this rank's runs. A further run of its host's other ranks fails.
  ~Collective();

  /// Begins a run, which goes on in the background. Until `wait` returns, the caller must not write
  /// the buffers, nor read those that the run writes. GPU work on them must have ended.
  void start(const std::vector<Buffer>& buffers = {});

  /// Waits for this rank's part in all runs so far. Throws Error if one failed.
  void wait();

  /// As `start` and `wait`, but on the calling thread, which is quicker for short messages.
  void run(const std::vector<Buffer>& buffers = {});

  /// Adds a run to the task graph, and returns at once: it follows the tasks submitted so far that
  /// use the handles, and precedes later ones. No worker waits for it, and Runtime::check reports
  /// its failure. A handle that is not wholly overwritten must have contents. If the plan has
  /// buffers, they must be the handles' homes.
  void submit(const std::vector<DataBuffer>& handles);

  /// The settings in effect, with nothing left open.
  [[nodiscard]] const Settings& settings() const;

  /// The bytes that one run carries across each level, outermost first, over all ranks.
  [[nodiscard]] std::vector<std::size_t> bytes_per_level() const;

  /// The levels, the steps and their bytes, as text.
  [[nodiscard]] std::string explain() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace starmeans::collective
