#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "codelets/cost.hpp"
#include "codelets/operands.hpp"
#include "runtime/core/data.hpp"
#include "runtime/core/place.hpp"
#include "runtime/core/spread.hpp"

namespace starmeans {

/// One StarPU task, made of operations that run back to back on one worker. A task costs tens of
/// microseconds, so the steps of a batch share one. The access mode of each array follows from the
/// operations' Operands, and an argument of the wrong type does not compile.
class Task {
 public:
  explicit Task(Place place) : place_(place) {}

  template <class Operation, class... Arguments>
  Task& add(Arguments&&... arguments) {
    using Operands = typename Operation::Operands;
    static_assert(std::tuple_size_v<Operands> == sizeof...(Arguments), "one argument per operand");
    auto bound = [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      // Braces fix the order of evaluation.
      return std::tuple{bind(std::type_identity<std::tuple_element_t<Index, Operands>>{},
                             std::forward<Arguments>(arguments))...};
    }(std::index_sequence_for<Arguments...>{});
    const Size size =
        std::apply([](const auto&... each) { return size_of<Operation>(each...); }, bound);
    add_step(Operation::name, size, [bound = std::move(bound)](const Gpu* gpu, Buffers buffers) {
      std::apply([&](const auto&... operand) { run<Operation>(gpu, operand.get(buffers)...); },
                 bound);
    });
    return *this;
  }

  /// Tells the last operation's model that the data will need only about this share of its flops.
  Task& expect_share(double share);

  /// Adds host code that uses none of the task's arrays.
  Task& call(std::function<void()> work);

  /// Sends an array that the task reads to its GPU now, not when its turn comes. No unfinished task
  /// may write it.
  void prefetch(Handle& data) const;

  /// Submits the operations added so far, if any. More may then be added, for another task.
  void submit();

  /// Submits a task that does nothing, but that StarPU takes to modify the data.
  static void declare_write(Place place, Handle& data);

 private:
  using Buffers = std::span<void* const>;
  using Code = std::function<void(const Gpu*, Buffers)>;

  struct Size {
    Cost cost;
    std::uint64_t arrays = 0;  ///< A hash of their sizes.
  };

  struct Step {
    const char* name;  ///< Null for host code, which has no model.
    Size size;
    Code code;
  };

  /// What StarPU gets of a submitted task.
  struct Body;

  struct Use {
    Handle* data;
    Access access;
  };

  template <class T>
  struct BoundValue {
    T value;
    [[nodiscard]] const T& get(Buffers) const { return value; }
    [[nodiscard]] const T& extent() const { return value; }
    [[nodiscard]] static std::size_t bytes() { return 0; }
  };

  template <class T>
  struct BoundArray {
    std::size_t index;
    std::size_t size;
    [[nodiscard]] std::span<T> get(Buffers buffers) const {
      return {size == 0 ? nullptr : static_cast<T*>(buffers[index]), size};
    }
    [[nodiscard]] std::size_t extent() const { return size; }
    [[nodiscard]] std::size_t bytes() const { return size * sizeof(T); }
  };

  template <class T>
  static BoundValue<T> bind(std::type_identity<T>, std::type_identity_t<T> value) {
    return {std::move(value)};
  }

  template <class T, Access Mode, class Stored>
  auto bind(std::type_identity<Operand<T, Mode>>, Data<Stored>& data) {
    using Element = std::conditional_t<Mode == Access::read, const T, T>;
    static_assert(std::is_same_v<Stored, T> || std::is_same_v<Stored, Element>,
                  "the array has another element type, or is const and would be written");
    return BoundArray<Element>{data.empty() ? 0 : use(data, Mode), data.size()};
  }

  template <class Operation, class... Bound>
  static Size size_of(const Bound&... operands) {
    Size size;
    if constexpr (requires { Operation::cost(operands.extent()...); }) {
      size.cost = Operation::cost(operands.extent()...);
    }
    if (size.cost.bytes == 0) size.cost.bytes = (operands.bytes() + ... + 0);
    ((size.arrays = size.arrays * 0x9e3779b97f4a7c15 + operands.bytes()), ...);
    return size;
  }

  template <class Operation, class... Views>
  static void run([[maybe_unused]] const Gpu* gpu, const Views&... views) {
    constexpr bool has_cpu = requires { &Operation::cpu; };
    constexpr bool has_cuda = requires { &Operation::cuda; };
    if constexpr (has_cuda && STARMEANS_CUDA) {
      if (gpu != nullptr) return Operation::cuda(*gpu, views...);
    }
    if constexpr (has_cpu) {
      if constexpr (requires { Operation::cpu(views...); }) {
        if (gpu == nullptr) return Operation::cpu(views...);
      } else {
        if (gpu == nullptr) return Operation::cpu(spread_over_cores, views...);
      }
    }
    misplaced(Operation::name);
  }

  [[noreturn]] static void misplaced(const char* operation);

  void run_on_caller();
  std::size_t use(Handle& data, Access access);
  void add_step(const char* name, Size size, Code code);

  Place place_;
  std::string name_;
  std::vector<Use> uses_;
  std::vector<Step> steps_;
};

/// Submits a task of one operation.
template <class Operation, class... Arguments>
void submit(Place place, Arguments&&... arguments) {
  Task(place).add<Operation>(std::forward<Arguments>(arguments)...).submit();
}

}  // namespace starmeans
