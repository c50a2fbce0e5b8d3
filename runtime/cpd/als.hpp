#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "codelets/cpd/model.hpp"
#include "runtime/collective/row_exchange.hpp"
#include "runtime/core/task.hpp"
#include "runtime/cpd/batches.hpp"

namespace starmeans::cpd {

/// The task graph of CP-ALS, on one GPU or on the cores.
class Als {
 public:
  /// `factors` and `state` hold the start, and after `finish` the result.
  Als(const Ranks& ranks, const Layout& layout, std::span<Line> factors, std::span<double> state);

  /// What a GPU must hold besides the nonzeros.
  [[nodiscard]] std::size_t bytes() const;
  void use_gpu(int gpu);

  /// Collective. Updates every mode once and returns the fit, or nothing if on any rank a task
  /// has failed or the caller `gives_up`.
  std::optional<double> iterate(std::span<StoredMode> stored, double squared_norm, bool gives_up);

  /// Waits for all tasks, and adds the time of their phases.
  void finish(PhaseSeconds& seconds);

 private:
  struct Mode {
    Mode(const Ranks& ranks, const Layout& layout, unsigned mode);

    Data<double> gram;
    Data<double> squares;
    RowExchange cube_reduce;
    RowExchange cube_expand;
    RowExchange direct_reduce;
    RowExchange direct_expand;
  };

  void mttkrp(unsigned mode, StoredMode& stored);
  void solve(unsigned mode);
  std::optional<double> fit(double squared_norm, bool gives_up);

  const Ranks& ranks_;
  const Layout& layout_;
  ModelShape shape_;
  bool embedded_;
  Place place_ = Place::cores();
  Data<Line> factors_;
  Data<double> state_;
  Data<Line> weights_;
  Data<double> inner_;
  Data<double> no_sums_;
  Data<std::uint64_t> clock_;
  std::deque<Mode> modes_;
};

}  // namespace starmeans::cpd
