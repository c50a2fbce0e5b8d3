#include "runtime/cpd/cpd.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "drivers/python/bindings/session.hpp"

namespace starmeans::python {
namespace {

/// Python fills the tensor's own arrays, so that it is copied only once.
template <class T>
auto lend(HostArray<T>& array) {
  return nb::ndarray<nb::numpy, T>(array.data(), {array.size()});
}

nb::dict decompose(const Call& call, cpd::Tensor& tensor, unsigned rank, unsigned max_iter,
                   double tol, std::uint64_t seed, const std::vector<Input<double>>& start,
                   bool single, std::optional<std::size_t> gpu_memory) {
  cpd::Parameters parameters{.rank = rank,
                             .max_iter = max_iter,
                             .tol = tol,
                             .seed = seed,
                             .dtype = single ? Dtype::float32 : Dtype::float64,
                             .tuning = {.gpu_memory = gpu_memory}};
  for (const Input<double>& factor : start) parameters.start.push_back(span_of(factor));
  cpd::Result result;
  call.run(
      [&](Runtime& runtime) { result = cpd::decompose(runtime, std::move(tensor), parameters); });
  nb::list blocks;
  for (cpd::FactorRows& factor : result.factors) {
    const std::size_t rows = factor.values.size() / rank;
    blocks.append(nb::make_tuple(factor.first, to_numpy(std::move(factor.values), {rows, rank})));
  }
  nb::dict found;
  found["weights"] = to_numpy(std::move(result.lambda), {rank});
  found["blocks"] = blocks;
  found["fits"] = result.fits;
  found["converged"] = result.converged;
  return found;
}

}  // namespace

void bind_cpd(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<cpd::Tensor>(module, "Tensor")
      .def_static("with_room", cpd::Tensor::with_room)
      .def_prop_ro("indices", [](cpd::Tensor& self) { return lend(self.indices); })
      .def_prop_ro("values", [](cpd::Tensor& self) { return lend(self.values); });
  module.def("decompose", decompose, "call"_a, "tensor"_a, "rank"_a, "max_iter"_a, "tol"_a,
             "seed"_a, "start"_a, "single"_a, "gpu_memory"_a.none());
}

}  // namespace starmeans::python
