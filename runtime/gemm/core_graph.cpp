#include "runtime/gemm/core_graph.hpp"

#include "codelets/portable.hpp"
#include "runtime/core/task.hpp"
#include "runtime/gemm/plan.hpp"

namespace starmeans::gemm {
namespace {

template <class Operation, class Work>
void submit_to_cores(const Work& work, std::deque<Data<std::byte>>& running) {
  submit<Operation>(Place::cores(), work, running.emplace_back(Data<std::byte>::owned(1)));
}

}  // namespace

template <class T>
CoreGraph<T>::CoreGraph(std::size_t cores, Shape largest, Counts& counts)
    : cores_(cores),
      parts_(plan_cores(largest, cores)),
      counts_(counts),
      partial_sums_((parts_.k - 1) * largest.m * largest.n) {}

template <class T>
void CoreGraph<T>::begin(const Product<T>& product) {
  product_ = product;
  const auto [m, n, k] = product.shape();
  for (std::size_t panel = 0; panel < parts_.k; ++panel) {
    Product<T> term = product;
    if (panel > 0) term = {product.alpha, product.a, product.b, 0, partial_sum(panel)};
    for (std::size_t index = 0; index < parts_.m * parts_.n; ++index) {
      const Product<T> block =
          term.part(even_part(m, parts_.m, index / parts_.n),
                    even_part(n, parts_.n, index % parts_.n), even_part(k, parts_.k, panel));
      if (block.shape().empty()) continue;
      submit_to_cores<MultiplyBlock<T>>(block, running_);
      ++counts_.cpu_products;
    }
  }
}

template <class T>
void CoreGraph<T>::finish() {
  wait();
  for (std::size_t panel = 1; panel < std::min(parts_.k, product_.a.columns); ++panel) {
    add({partial_sum(panel), 1, product_.c});
  }
}

template <class T>
void CoreGraph<T>::add(const Sum<T>& sum) {
  constexpr std::size_t task_elements = std::size_t{1} << 16;
  const std::size_t tasks =
      std::min({ceil_div(sum.to.size(), task_elements), sum.to.lines(), cores_});
  for (std::size_t task = 0; task < tasks; ++task) {
    const Range lines = even_part(sum.to.lines(), tasks, task);
    const Matrix<const T> from = sum.from.size() == 0 ? sum.from : sum.from.line_band(lines);
    submit_to_cores<AddBlock<T>>(Sum<T>{from, sum.beta, sum.to.line_band(lines)}, running_);
  }
  wait();
}

template <class T>
Matrix<T> CoreGraph<T>::partial_sum(std::size_t panel) {
  return product_.c.packed_at(partial_sums_.data() + (panel - 1) * product_.c.size());
}

/// Unlike a poll, this takes no time from the core that the caller shares with a worker.
template <class T>
void CoreGraph<T>::wait() {
  running_.clear();
}

template class CoreGraph<float>;
template class CoreGraph<double>;

}  // namespace starmeans::gemm
