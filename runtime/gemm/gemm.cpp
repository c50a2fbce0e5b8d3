#include "runtime/gemm/gemm.hpp"

#include "runtime/gemm/check.hpp"
#include "runtime/gemm/rank_graph.hpp"
#include "runtime/gemm/workers.hpp"

namespace starmeans::gemm {
namespace {

Counts total_over(const Ranks& ranks, const Counts& own) {
  Counts total;
  for (const Counts& counts : ranks.gather(own)) {
    for (const auto field :
         {&Counts::bytes_to_gpus, &Counts::bytes_from_gpus, &Counts::bytes_between_ranks,
          &Counts::plain_bytes_to_gpus, &Counts::plain_bytes_between_ranks, &Counts::gpu_products,
          &Counts::split_products, &Counts::cpu_products}) {
      total.*field += counts.*field;
    }
  }
  return total;
}

template <class T>
Result make_product(Runtime& runtime, Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                    const Parameters& parameters) {
  const Ranks& ranks = runtime.ranks();
  const Product<T> own{static_cast<T>(parameters.alpha), a, b, static_cast<T>(parameters.beta), c};
  const Bands bands = gather_bands(ranks, own, parameters);
  std::optional<Checker<T>> checker;
  if (parameters.check) checker.emplace(runtime, bands, own);

  Result result{.grid = {1, ranks.size()}, .counts = {}, .check = {}};
  Counts counts;
  if (own.alpha == 0 || bands.shape.empty()) {
    const Workload<T> nothing{own, {}};
    if (own.beta != 1)
      Workers<T>(runtime, nothing, parameters, counts).cores().add({{}, own.beta, c});
  } else if (ranks.size() == 1) {
    Workers<T>(runtime, {own, bands.shape}, parameters, counts).multiply(own);
  } else {
    const Means means = gather_means(runtime, parameters);
    const Schedule schedule =
        plan_schedule(bands, means.uses_gpus && ranks.host_size() == ranks.size());
    result.grid = schedule.grid();
    counts.plain_bytes_between_ranks = (bands.of_rank.size() - 1) * a.size() * sizeof(T);
    const Buffers buffers = plan_buffers(ranks, schedule, means, sizeof(T));
    multiply_across_ranks(runtime, schedule, buffers, own, parameters, counts);
  }
  runtime.check();
  result.counts = total_over(ranks, counts);
  if (checker) result.check = checker->compare();
  return result;
}

template <class T>
Result multiply_as(Runtime& runtime, Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                   const Parameters& parameters) {
  const Awake awake(runtime);
  Result result;
  runtime.ranks().together([&] { result = make_product(runtime, a, b, c, parameters); });
  return result;
}

}  // namespace

Result multiply(Runtime& runtime, Matrix<const float> a, Matrix<const float> b, Matrix<float> c,
                const Parameters& parameters) {
  return multiply_as(runtime, a, b, c, parameters);
}

Result multiply(Runtime& runtime, Matrix<const double> a, Matrix<const double> b, Matrix<double> c,
                const Parameters& parameters) {
  return multiply_as(runtime, a, b, c, parameters);
}

}  // namespace starmeans::gemm
