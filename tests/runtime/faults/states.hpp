#pragma once

#include <vector>

#include "tests/support/problem.hpp"

namespace starmeans::test {

struct History {
  Outcome outcome;
  std::vector<kmeans::FitState> states;  ///< Every one that the fit offered.
};

inline History fit_with_states(Problem problem) {
  History history;
  problem.parameters.wants_state = [] { return true; };
  problem.parameters.on_state = [&](const kmeans::FitState& state) {
    history.states.push_back(state);
  };
  history.outcome = fit(problem);
  return history;
}

inline Outcome fit_from(const kmeans::FitState& state, Problem problem) {
  problem.parameters.resume_from = &state;
  return fit(problem);
}

}  // namespace starmeans::test
