#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <typeindex>

#include "runtime/core/ranks.hpp"

namespace starmeans {

struct Gpu;

/// Tasks that have run, by kind of worker.
struct TaskCounts {
  std::uint64_t cpu = 0;
  std::uint64_t cuda = 0;
};

/// Starts the workers. One may exist at a time, and serves one call at a time. Construction is
/// collective. Under a launcher it also starts and ends MPI, unless the caller has started it.
class Runtime {
 public:
  explicit Runtime(Communicator communicator = Communicator::job());
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  [[nodiscard]] const Ranks& ranks() const { return *current_ranks_; }
  [[nodiscard]] int cpu_workers() const;
  [[nodiscard]] int gpus() const;
  [[nodiscard]] Gpu gpu(int index) const;

  /// This rank's tasks since start-up.
  [[nodiscard]] TaskCounts task_counts() const;

  /// Runs `work(0)` to `work(count - 1)` as tasks on this rank's cores and waits for them. If some
  /// throw, this throws the error of the lowest index. Not collective.
  void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

  /// Collective. If a task has failed on any rank, lets the graph drain and throws on all ranks.
  void check();

  /// This Runtime's one `T`, made on first use: for what is too dear to make in every call.
  template <class T>
  T& kept() {
    std::shared_ptr<void>& slot = kept_[typeid(T)];
    if (!slot) slot = std::make_shared<T>();
    return *static_cast<T*>(slot.get());
  }

 private:
  friend class Alone;
  friend class Awake;
  struct Workers;

  Ranks ranks_;
  const Ranks* current_ranks_ = &ranks_;
  std::unique_ptr<Workers> workers_;
  std::map<std::type_index, std::shared_ptr<void>> kept_;
};

/// Idle workers spin, so they run only while an Awake exists. Each library call holds one.
class Awake {
 public:
  explicit Awake(Runtime& runtime);
  ~Awake();
  Awake(const Awake&) = delete;
  Awake& operator=(const Awake&) = delete;

 private:
  Runtime& runtime_;
  bool wakes_;
};

}  // namespace starmeans
