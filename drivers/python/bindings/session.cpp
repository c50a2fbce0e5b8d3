#include "drivers/python/bindings/session.hpp"

#include <nanobind/stl/optional.h>

#include <csignal>
#include <exception>

#include "runtime/core/error.hpp"
#include "runtime/core/guest.hpp"

namespace starmeans::python {
namespace {

/// While it exists, SIGINT also stops the tasks. Python would only note it, for after the call.
class Interruptible {
 public:
  Interruptible() {
    struct sigaction action = {};
    action.sa_flags = SA_RESTART | SA_ONSTACK;
    action.sa_handler = [](int /*signal*/) {
      set_interrupted(true);
      PyErr_SetInterrupt();
    };
    sigaction(SIGINT, &action, &previous_);
  }
  ~Interruptible() {
    sigaction(SIGINT, &previous_, nullptr);
    set_interrupted(false);
  }
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  struct sigaction previous_ = {};
};

/// A Runtime that Python can end at a time of its choosing.
struct Workers {
  std::optional<Runtime> runtime;

  explicit Workers(std::optional<int> communicator) {
    const nb::gil_scoped_release released;
    runtime.emplace(communicator ? Communicator::from_fortran(*communicator)
                                 : Communicator::alone());
  }
};

void raise_as(const char* name, const std::exception& error) {
  PyErr_SetString(nb::module_::import_("starmeans._errors").attr(name).ptr(), error.what());
}

void translate(const std::exception_ptr& failure, void* /*payload*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    raise_as("InputError", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

}  // namespace

void Call::run(const std::function<void(Runtime&)>& work) const {
  Runtime& live = runtime->value();
  std::exception_ptr failure;
  {
    const nb::gil_scoped_release released;
    std::optional<Interruptible> interruption;
    std::optional<Alone> alone;
    std::optional<OnCaller> caller;
    if (interruptible) interruption.emplace();
    if (!together) alone.emplace(live);
    if (on_caller) caller.emplace(live);
    try {
      work(live);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    release_gpu_memory(live);
  }
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace starmeans::python

NB_MODULE(_core, module) {
  using namespace starmeans::python;
  nb::register_exception_translator(translate);
  // Tracebacks and daemon threads may hold objects past the interpreter's end.
  nb::set_leak_warnings(false);

  module.def("set_interrupted", starmeans::set_interrupted);
  const nb::class_<Call> opaque_call(module, "Call");
  nb::class_<Workers>(module, "Workers")
      .def(nb::init<std::optional<int>>(), nb::arg("communicator").none())
      .def("close", [](Workers& self) { self.runtime.reset(); })
      .def_prop_ro("gpus", [](Workers& self) { return self.runtime.value().gpus(); })
      .def("call", [](Workers& self, bool together, bool on_caller, bool interruptible) {
        return Call{&self.runtime, together, on_caller, interruptible};
      });
  bind_kmeans(module);
  bind_gemm(module);
  bind_cpd(module);
}
