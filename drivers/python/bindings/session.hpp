#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <utility>

#include "runtime/core/runtime.hpp"

/// The module starmeans._core. The package's Python files check the arguments, and let one thread
/// in at a time.
namespace starmeans::python {

namespace nb = nanobind;

/// How one call is to run.
struct Call {
  std::optional<Runtime>* runtime;
  bool together;       ///< With the Runtime's other ranks.
  bool on_caller;      ///< See OnCaller.
  bool interruptible;  ///< SIGINT is known to raise KeyboardInterrupt in this thread.

  /// Runs `work` without the GIL, and then gives back the GPU's memory.
  void run(const std::function<void(Runtime&)>& work) const;
};

template <class T, class... Constraints>
using Input = nb::ndarray<const T, nb::c_contig, nb::device::cpu, Constraints...>;

template <class Array>
auto span_of(const Array& array) {
  return std::span(array.data(), array.size());
}

/// A NumPy array that takes over the values, without a copy.
template <class Values>
nb::object to_numpy(Values values, std::initializer_list<std::size_t> shape) {
  using Array = nb::ndarray<nb::numpy, std::remove_pointer_t<decltype(values.data())>>;
  auto* const kept = new Values(std::move(values));
  const nb::capsule owner(kept, [](void* own) noexcept { delete static_cast<Values*>(own); });
  return Array(kept->data(), shape, owner).cast();
}

void bind_kmeans(nb::module_& module);
void bind_gemm(nb::module_& module);
void bind_cpd(nb::module_& module);

}  // namespace starmeans::python
