#include "runtime/core/timings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace starmeans {
namespace {

/// Irregular data has new footprints without end.
constexpr std::size_t most_timings = 1024;

using Terms = std::array<double, 3>;

double dot(const Terms& left, const Terms& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

/// Least squares with no negative coefficient, by coordinate descent on the normal equations.
Terms solve(const std::array<Terms, 3>& gram, const Terms& target) {
  Terms coefficients{};
  for (int sweep = 0; sweep < 300; ++sweep) {
    for (std::size_t term = coefficients.size(); term-- > 0;) {
      if (gram[term][term] == 0) continue;
      const double step = (target[term] - dot(gram[term], coefficients)) / gram[term][term];
      coefficients[term] = std::max(coefficients[term] + step, 0.0);
    }
  }
  return coefficients;
}

Terms terms_of(const Timing& timing) { return {1, timing.bytes, timing.flops}; }

/// How much a timing says about a call: more if their sizes are close, and if it was seen often.
double relevance(const Timing& timing, const Timing& call) {
  const double distance = std::hypot(std::log((timing.bytes + 1) / (call.bytes + 1)),
                                     std::log((timing.flops + 1) / (call.flops + 1)));
  return std::min(timing.samples, 8U) * std::pow(0.3 + distance, -3);
}

}  // namespace

double median(std::vector<Weighted> values) {
  std::ranges::sort(values, {}, &Weighted::value);
  double rest = 0;
  for (const Weighted& each : values) rest += each.weight / 2;
  for (const Weighted& each : values) {
    rest -= each.weight;
    if (rest <= 0) return each.value;
  }
  return values.back().value;
}

Timing summarise(const Work& work, std::span<const double> seconds) {
  std::vector<Weighted> calls(seconds.size());
  std::ranges::transform(seconds, calls.begin(), [](double call) { return Weighted{call}; });
  const double middle = median(std::move(calls));
  double squares = 0;
  for (const double sample : seconds) squares += (sample - middle) * (sample - middle);
  return {.footprint = work.footprint,
          .bytes = static_cast<double>(work.cost.bytes),
          .flops = static_cast<double>(work.cost.flops),
          .seconds = std::max(middle, 1e-9),
          .deviation = std::sqrt(squares / static_cast<double>(seconds.size())),
          .samples = static_cast<unsigned>(seconds.size())};
}

void add_timing(std::vector<Timing>& timings, const Timing& timing, bool replace) {
  Timing sum = timing;
  const auto old = std::ranges::find(timings, timing.footprint, &Timing::footprint);
  if (old != timings.end()) {
    if (!replace) {
      sum.samples += old->samples;
      const double part = static_cast<double>(old->samples) / sum.samples;
      const double gap = old->seconds - timing.seconds;
      sum.seconds += part * gap;
      sum.deviation = std::sqrt(
          std::lerp(timing.deviation * timing.deviation, old->deviation * old->deviation, part) +
          part * (1 - part) * gap * gap);
    }
    timings.erase(old);
  }
  if (timings.size() >= most_timings) timings.erase(timings.begin());
  timings.push_back(sum);
}

double predict_seconds(std::span<const Timing> timings, const Timing& call) {
  const auto same = std::ranges::find(timings, call.footprint, &Timing::footprint);
  if (same != timings.end()) return same->seconds;

  std::array<Terms, 3> gram{};
  Terms target{};
  for (const Timing& timing : timings) {
    const Terms terms = terms_of(timing);
    // Dividing by the time makes the errors relative.
    const double weight = relevance(timing, call) / timing.seconds;
    for (std::size_t row = 0; row < terms.size(); ++row) {
      target[row] += weight * terms[row];
      for (std::size_t column = 0; column < terms.size(); ++column) {
        gram[row][column] += weight * terms[row] * terms[column] / timing.seconds;
      }
    }
  }
  const Terms coefficients = solve(gram, target);
  // Relative errors pull a fit towards the quickest timings; the median ratio undoes that.
  std::vector<Weighted> ratios(timings.size());
  std::ranges::transform(timings, ratios.begin(), [&](const Timing& timing) {
    const double fitted = std::max(dot(coefficients, terms_of(timing)), 1e-9);
    return Weighted{timing.seconds / fitted, relevance(timing, call)};
  });
  return dot(coefficients, terms_of(call)) * median(std::move(ratios));
}

}  // namespace starmeans
