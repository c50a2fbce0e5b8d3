#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "runtime/core/task.hpp"
#include "runtime/kmeans/batch.hpp"
#include "runtime/kmeans/cpu_share.hpp"

namespace starmeans::kmeans {

enum class RowMemory : std::uint8_t { pageable, staged, pinned };

/// What a pass over the batches uses.
struct Needs {
  std::size_t clusters = 0;  ///< To assign the rows to; 0 if they keep their labels.
  bool every_row = false;    ///< Otherwise only open and moved rows, which a GPU can gather.
  bool distances = false;
};

/// One batch's turn in a pass, with the arrays that differ by where it runs. Those that the worker
/// has no use for are empty.
struct Visit {
  Batch& batch;
  Task& task;
  Place place;
  bool must_inspect;
  bool must_round;
  Data<std::byte>& shadow;
  Data<std::byte>& scratch;
  Data<std::int32_t>& nearest;
  Data<std::byte>& gathered;  ///< If not empty, the batch's rows stay on the host.
};

/// Submits the tasks of a pass in an order and at a pace that keeps each GPU within its budget.
/// StarPU does the moving.
class Feeder {
 public:
  Feeder(Runtime& runtime, const Job& job, const Plan& plan, const Tuning& tuning, RowMemory memory,
         RowArrays& arrays);
  ~Feeder();
  Feeder(const Feeder&) = delete;
  Feeder& operator=(const Feeder&) = delete;

  [[nodiscard]] std::deque<Batch>& batches() { return batches_; }

  /// Where batches may run, GPUs first.
  [[nodiscard]] const std::vector<Place>& places() const { return places_; }

  /// Submits a task for each batch, to which `add_steps` adds the work. It returns once the last
  /// is submitted.
  void run_pass(Needs needs, const std::function<void(Visit&)>& add_steps);

  /// Submits a task for the first batch alone, if that is whole on its GPU. Returns whether it did.
  bool visit_first(const std::function<void(Visit&)>& add_steps);

  /// Whether a pass of its own, which the cores share, measures sooner than one that also assigns.
  [[nodiscard]] bool measures_apart() const;

  /// Waits for the batches in flight, and brings home what they wrote.
  void release_all();

 private:
  struct Workspace {
    Data<std::byte> scratch;
    Data<std::byte> shadow;  ///< Of a batch that keeps none here.
    Data<std::int32_t> nearest;
    Data<std::byte> gathered;
    std::deque<Batch*> in_flight;
  };

  [[nodiscard]] bool cores_may_take(const Batch& batch, Needs needs) const;
  [[nodiscard]] CpuShare::Pass over_link(Needs needs) const;
  void visit(Batch& batch, Place place, Needs needs, const std::function<void(Visit&)>& add_steps);
  void send_ahead(const Visit& visit, Needs needs);
  void make_room(Batch& batch, Place place);
  void release(Batch& batch) const;

  Runtime& runtime_;
  RowArrays& arrays_;
  unsigned prefetch_;
  // For rows in a mapped file: the batches that cores work on at once, and those that stay in
  // memory.
  std::size_t mapped_in_flight_ = 0;
  std::size_t mapped_kept_ = 0;
  bool rows_pinned_;
  bool first_pass_ = true;
  bool cores_assign_ = true;
  CpuShare cpu_share_;
  std::vector<Place> places_;
  std::deque<Batch> batches_;
  std::map<int, Workspace> workspaces_;
};

}  // namespace starmeans::kmeans
