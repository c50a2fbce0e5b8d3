#pragma once

#include <cmath>
#include <cstddef>

#include "codelets/portable.hpp"

/// The bound that lets rounded scores prove a label. docs/screen.md derives it. All lengths are in
/// the frame, where a vector v is (v − centre) · scale; its shadow is that, rounded.
namespace starmeans::kmeans {

/// The frame only decides how much the screen can prove, never a result.
struct Frame {
  double scale = 1;  ///< A power of two that brings a typical row's norm near 1.
  double reach = 1;  ///< A norm that few rows exceed.
};

/// A score is within `relative` · (‖x‖² + ‖c‖² + ‖x − c‖²) + `absolute` of ‖x − c‖² for shadows x,
/// c.
struct ScoreError {
  float relative;
  float absolute;
  float growth;  ///< 1 / (1 − 3 · relative)

  /// For a sum whose roundings each lose at most `ulps` · 2^-23 in all, of its largest partial sum.
  static ScoreError of(double ulps, double absolute = 0x1p-100) {
    const double relative = ulps * 0x1p-23 / (1 - ulps * 0x1p-23);
    return {static_cast<float>(relative), static_cast<float>(absolute),
            static_cast<float>(1 / (1 - 3 * relative))};
  }
};

struct ShadowTerms {
  float squared_norm;
  float error;  ///< At least the distance from the vector to its shadow; infinite if it has none.
};

/// From the squared norms of a shadow and of its rounding error. The margin covers the float64
/// arithmetic that found them, and the frame's own rounding.
STARMEANS_SHARED ShadowTerms shadow_terms(double squared_norm, double squared_error) {
  const double error = std::sqrt(squared_error) * (1 + 0x1p-20) + std::sqrt(squared_norm) * 0x1p-48;
  return {static_cast<float>(squared_norm), static_cast<float>(error + 0x1p-100)};
}

/// Maxima over the centroids, so that they start as zeros and merge in any order.
struct CentroidTerms {
  static constexpr float norm_offset = 0x1p-10F;

  float squared_norm = 0;
  float error = 0;
  float relative_error = 0;    ///< error / (norm + norm_offset)
  float inverse_far_norm = 0;  ///< 1 / norm of the centroids too far out to have a shadow.

  STARMEANS_SHARED static CentroidTerms of(ShadowTerms shadow) {
    return {shadow.squared_norm, shadow.error,
            shadow.error / (std::sqrt(shadow.squared_norm) + norm_offset), 0};
  }

  STARMEANS_SHARED static CentroidTerms of_far(double squared_norm) {
    return {0, 0, 0, static_cast<float>(1 / std::sqrt(squared_norm))};
  }

  STARMEANS_SHARED void merge(const CentroidTerms& other) {
    squared_norm = std::fmax(squared_norm, other.squared_norm);
    error = std::fmax(error, other.error);
    relative_error = std::fmax(relative_error, other.relative_error);
    inverse_far_norm = std::fmax(inverse_far_norm, other.inverse_far_norm);
  }
};

namespace detail {

/// Within 2^-22 of the square root.
STARMEANS_SHARED float quick_sqrt(float value) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return std::sqrt(value);
#endif
}

STARMEANS_SHARED float lesser(float left, float right) { return left < right ? left : right; }

}  // namespace detail

/// No centroid that scores above this can be the row's nearest, given its lowest score. Infinity
/// means that nothing is proven.
STARMEANS_SHARED float score_limit(float best_score, ShadowTerms row, CentroidTerms centroids,
                                   ScoreError score) {
  using detail::lesser;
  const float norm = detail::quick_sqrt(row.squared_norm);
  const float noise =
      score.relative * lesser(row.squared_norm + centroids.squared_norm, 3 * row.squared_norm) +
      score.absolute;
  const float best = detail::quick_sqrt(((best_score < 0 ? 0 : best_score) + noise) * score.growth);
  // The relative form holds while 1 / (1 − relative_error) stays under the factor below.
  const float relative = centroids.relative_error < 0x1p-10F ? centroids.relative_error : INFINITY;
  const float centroid_error =
      lesser(centroids.error, relative * (norm + best + CentroidTerms::norm_offset));
  const float reach = best + 2.004F * (row.error + centroid_error);
  const float limit = (reach * reach * (1 + 3 * score.relative) + noise) * (1 + 0x1p-17F);
  return (reach + norm) * centroids.inverse_far_norm < 0.99F ? limit : INFINITY;
}

/// Sums over the centroids that have shadows, for the geometric mean of their norms.
struct NormSums {
  static constexpr float least_norm = 0x1p-6F;

  float logarithms = 0;
  float count = 0;

  STARMEANS_SHARED static float logarithm_of(ShadowTerms shadow) {
    return std::log2(std::fmax(std::sqrt(shadow.squared_norm), least_norm));
  }
  [[nodiscard]] STARMEANS_SHARED float typical_norm() const {
    return std::exp2(logarithms / count);
  }
};

/// Centroids that are much shorter than a row change little when either is rounded. Their errors
/// are then at most `share` · ‖c‖² + `slack`, and each score is lowered by its own first term.
struct Discount {
  float share = 0;
  float slack = INFINITY;

  /// Any `typical_norm` is valid; the bound is tightest for centroids of that norm.
  STARMEANS_SHARED static Discount of(ShadowTerms row, CentroidTerms centroids, float typical_norm,
                                      ScoreError score) {
    constexpr float offset = CentroidTerms::norm_offset;
    const float norm = detail::quick_sqrt(row.squared_norm);
    const float relative = centroids.relative_error;
    const float quadratic = 2.01F * relative + 1.01F * score.relative;
    const float linear = 2.01F * (row.error + relative * (norm + row.error) +
                                  score.relative * norm + offset * quadratic);
    const float share = quadratic + linear / (2 * typical_norm);
    if (!(norm >= 2 * typical_norm && relative < 0x1p-10F && share < 0x1p-4F)) return {};
    return {share, linear * (typical_norm / 2 + offset) + score.absolute};
  }

  /// The most that a centroid with this discounted score can score in truth, but for the slack.
  [[nodiscard]] STARMEANS_SHARED float raised(float score, float squared_norm) const {
    return (score < 0 ? 0 : score) + 2 * share * squared_norm;
  }

  /// As score_limit, from any centroid's raised score.
  [[nodiscard]] STARMEANS_SHARED float limit(float raised_score, ShadowTerms row,
                                             CentroidTerms centroids, ScoreError score) const {
    const float general = score_limit(raised_score, row, centroids, score);
    if (!(general < INFINITY)) return INFINITY;
    return detail::lesser(general, (raised_score + 2 * slack) * (1 + 0x1p-17F));
  }
};

}  // namespace starmeans::kmeans
