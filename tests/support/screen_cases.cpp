#include "tests/support/screen_cases.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace starmeans::test {
namespace {

using std::size_t;

Case shape(size_t rows, size_t columns, size_t k, Dtype dtype) {
  return {std::to_string(rows) + 'x' + std::to_string(columns) + "_k" + std::to_string(k) + '_' +
              name_of(dtype),
          [=] {
            return Problem::spaced({blobs(rows, columns, dtype), dtype}, k,
                                   rows * columns > 4000000 ? 1 : 3);
          }};
}

Problem short_run(Matrix rows, Dtype dtype, Matrix centroids) {
  Problem problem({std::move(rows), dtype}, std::move(centroids.values));
  problem.parameters.max_iter = 3;
  return problem;
}

double next_toward(double value, double target, Dtype dtype) {
  if (dtype == Dtype::float64) return std::nextafter(value, target);
  return std::nextafter(static_cast<float>(value), static_cast<float>(target));
}

/// Centroids i and i + 35 mirror each other in the even columns. Rows lie on their bisector or one
/// ulp off it.
Problem near_bisectors(size_t columns, Dtype dtype) {
  constexpr size_t pairs = 35;
  Random random(2);
  const Matrix middles =
      tabulate(pairs, columns, [&](auto, auto) { return random.whole(1024, 8192) / 64; });
  const Matrix steps = tabulate(pairs, columns, [&](auto, size_t column) {
    return column % 2 == 0 ? random.whole(1, 1 << 20) * 0x1p-20 : 0;
  });
  Matrix centroids = tabulate(2 * pairs, columns, [&](size_t row, size_t column) {
    return middles[row % pairs][column] + (row < pairs ? 1 : -1) * steps[row % pairs][column];
  });
  Matrix rows = tabulate(420, columns, [&](size_t row, size_t column) {
    const double middle = middles[row % pairs][column];
    if (column % 2 == 1) return middle + (row % 2 == 0 ? random.uniform(-1, 1) : 0);
    return column == 0 ? next_toward(middle, middle + random.whole(-1, 1), dtype) : middle;
  });
  return short_run(std::move(rows), dtype, std::move(centroids));
}

/// Centroids at ±3 on each axis: a row of -1, 0 and 1 is equally near a large share of them.
Problem equidistant(size_t columns, double noise) {
  Random random(3);
  Matrix centroids = tabulate(2 * columns, columns, [](size_t row, size_t column) {
    return row / 2 == column ? (row % 2 == 0 ? 3.0 : -3.0) : 0.0;
  });
  Matrix rows = tabulate(300, columns, [&](size_t row, auto) {
    const double value = row % 10 == 0 ? 0 : random.whole(-1, 1);
    return value + noise * random.uniform();
  });
  return short_run(std::move(rows), Dtype::float64, std::move(centroids));
}

/// 150 centroids in `places` places, each moved by up to `spread`.
Problem crowded_centroids(size_t columns, size_t places, double spread) {
  Random random(4);
  const Matrix rows = blobs(400, columns);
  return short_run(rows, Dtype::float32, tabulate(150, columns, [&](size_t row, size_t column) {
                     return rows[row % places][column] + spread * random.uniform();
                   }));
}

/// Blobs times `scale`, in three groups that lie at `offset` + {0, 1, 2} · `gap`.
Problem placed(size_t columns, Dtype dtype, double scale, double offset = 0, double gap = 0,
               size_t count = 430, size_t k = 22) {
  const Matrix base = blobs(count, columns);
  Matrix rows = tabulate(base.rows(), columns, [&](size_t row, size_t column) {
    return offset + gap * static_cast<double>(row % 3) + scale * base[row][column];
  });
  return Problem::spaced({std::move(rows), dtype}, k, 3);
}

Problem columns_of_all_scales(size_t columns) {
  Matrix rows = blobs(400, columns);
  for (size_t at = 0; at < rows.values.size(); ++at) {
    rows.values[at] = std::ldexp(rows.values[at], -9 * static_cast<int>(at % columns % 12));
  }
  return Problem::spaced({std::move(rows), Dtype::float32}, 40, 3);
}

/// Every `row_step`th row and `centroid_step`th centroid holds ±`fill`; a step of 0 means none.
Problem filled(size_t columns, Dtype dtype, double fill, size_t row_step, size_t centroid_step) {
  const auto spoil = [&](Matrix matrix, size_t step) {
    for (size_t row = step; step > 0 && row < matrix.rows(); row += step) {
      matrix[row - 1][row % 2] = row % 3 == 0 ? -fill : fill;
    }
    return matrix;
  };
  return short_run(spoil(blobs(400, columns), row_step), dtype,
                   spoil(blobs(20, columns), centroid_step));
}

/// Odd rows are negated, so that centring leaves the magnitudes as they are.
Matrix mirrored(Matrix matrix) {
  for (size_t row = 1; row < matrix.rows(); row += 2) {
    for (double& value : matrix[row]) value = -value;
  }
  return matrix;
}

/// Every product has one sign, so a truncating sum drifts and an integer sum nears its limit.
Problem all_positive(size_t columns, Dtype dtype, bool mirror) {
  Random random(5);
  const auto near_top = [&](auto, auto) { return random.uniform(253, 255.9); };
  Matrix rows = tabulate(70, columns, near_top);
  Matrix centroids = tabulate(12, columns, near_top);
  return short_run(std::move(rows), dtype, mirror ? mirrored(centroids) : centroids);
}

/// Each vector is off a grid of spacing 2^-bits by nearly half a step, the same way in all columns.
/// Rounding then parts true neighbours and joins distant ones, by as much as a bound can allow.
Problem one_way_rounding(size_t columns, int bits) {
  Random random(6);
  const Matrix base = tabulate(1, columns, [&](auto, auto) { return random.whole(40, 62) / 32; });
  const auto off_grid = [&](size_t count) {
    double steps = 0;
    return mirrored(tabulate(count, columns, [&](auto, size_t column) {
      if (column == 0) {
        steps = random.whole(-6, 6) + 0.5;
        steps += random.uniform(-0.01, 0.01);
      }
      return base[0][column] + std::ldexp(steps, -bits);
    }));
  };
  Matrix rows = off_grid(200);
  return short_run(std::move(rows), Dtype::float64, off_grid(18));
}

/// Every value is exact in float16, so only the tensor cores' truncation can mislead. Two short
/// centroids hold the same values in another order, but for one step in one column.
Problem exact_short_centroids(size_t columns) {
  Random random(8);
  const auto mantissas = [&](auto, auto) { return random.whole(1024, 2046) / 1024; };
  const Matrix values = tabulate(1, columns, mantissas);
  Matrix centroids = tabulate(2, columns, [&](size_t row, size_t column) {
    const double step = row == 1 && column == 0 ? 0x1p-10 : 0;
    return (values[0][row == 0 ? column : columns - 1 - column] + step) / 8;
  });
  // Rows read the same in both directions. Most are 0, and so is the frame's centre.
  const Matrix halves = tabulate(90, columns / 2, mantissas);
  Matrix rows = tabulate(90, columns, [&](size_t row, size_t column) {
    return row % 3 == 0 ? halves[row][std::min(column, columns - 1 - column)] : 0.0;
  });
  return short_run(std::move(rows), Dtype::float32, std::move(centroids));
}

}  // namespace

Problem short_centroids(size_t columns, size_t k, int longer_bits) {
  constexpr double nearly_half = 0.49;
  const auto sign = [](size_t column) { return column % 2 == 0 ? 1.0 : -1.0; };
  Matrix centroids = tabulate(k, columns, [&](size_t row, size_t column) {
    if (row != 1 && row != k - 1) return -0x1p-5;
    const double value = 1.0625 * sign(column) + nearly_half * 0x1p-10;
    return std::ldexp(row == 1 ? value : -value, longer_bits - 5);
  });
  // Most rows are 0, and so is the frame's centre.
  Matrix rows = tabulate(300, columns, [&](size_t row, size_t column) {
    if (row % 3 != 0) return 0.0;
    const double steps_back = column * 100 < row / 3 * columns * 11 / 10 ? 1 : 0;
    return 1.0625 + sign(column) * (nearly_half - steps_back) * 0x1p-10;
  });
  return short_run(std::move(rows), Dtype::float64, std::move(centroids));
}

std::vector<Case> odd_shapes() {
  std::vector<Case> cases;
  const auto add = [&](size_t rows, size_t columns, size_t k) {
    cases.push_back(shape(rows, columns, k, Dtype::float32));
    cases.push_back(shape(rows, columns, k, all_dtypes.at(1 + cases.size() / 2 % 5)));
  };
  for (const size_t columns : {1,  2,  3,   7,   8,   9,   15,  16,  17,  31,   33,
                               64, 65, 100, 128, 200, 257, 300, 520, 784, 1100, 4100}) {
    add(columns < 500 ? 203 : 77, columns, columns < 500 ? 19 : 7);
  }
  for (const size_t k : {1, 2, 15, 16, 17, 63, 64, 65, 127, 128, 129, 255, 257, 300, 1000}) {
    add(2 * k + 37, k % 2 == 0 ? 5 : 36, k);
  }
  for (const size_t rows : {63, 64, 65, 127, 128, 129, 191, 192, 193, 255, 256, 257}) {
    add(rows, 24, 6);
  }
  add(1, 1, 1);
  add(1, 70, 1);
  add(17, 9, 17);
  add(330, 270, 130);
  add(300, 530, 70);
  return cases;
}

std::vector<Case> tall_shapes() {
  return {shape(61003, 3, 10, Dtype::float32),
          shape(61003, 20, 40, Dtype::float16),
          shape(70001, 12, 150, Dtype::float32),
          shape(61003, 300, 20, Dtype::uint8),
          shape(61003, 136, 130, Dtype::float32),
          shape(30011, 290, 70, Dtype::int8),
          shape(17321, 420, 513, Dtype::uint8),
          {"far_groups_narrow", [] { return placed(3, Dtype::float32, 1, 0, 1e5, 20011, 203); }},
          {"far_groups_wide", [] { return placed(150, Dtype::float64, 1, 0, 1e9, 9001, 131); }}};
}

std::vector<Case> adversarial_inputs() {
  constexpr Dtype f32 = Dtype::float32;
  constexpr Dtype f64 = Dtype::float64;
  std::vector<Case> cases;
  for (const size_t d : {2, 24, 100}) {
    const auto add = [&](const std::string& name, std::function<Problem()> make) {
      cases.push_back({name + "_d" + std::to_string(d), std::move(make)});
    };
    add("bisectors_float32", [=] { return near_bisectors(d, f32); });
    add("bisectors_float64", [=] { return near_bisectors(d, f64); });
    add("equidistant", [=] { return equidistant(d, 0); });
    add("nearly_equidistant", [=] { return equidistant(d, 1e-13); });
    add("identical_centroids", [=] { return crowded_centroids(d, 1, 0); });
    add("duplicate_centroids", [=] { return crowded_centroids(d, 7, 0); });
    add("nearly_duplicate_centroids", [=] { return crowded_centroids(d, 7, 1e-11); });
    add("offset_float32", [=] { return placed(d, f32, 1, 4e6); });
    add("offset_float64", [=] { return placed(d, f64, 1, -1e15); });
    add("far_groups_float32", [=] { return placed(d, f32, 1, 0, 1e6); });
    add("far_groups_float64", [=] { return placed(d, f64, 1e-3, -1e12, 1e12); });
    add("tiny_float32", [=] { return placed(d, f32, 1e-30); });
    add("subnormal_float32", [=] { return placed(d, f32, 1e-43); });
    add("subnormal_float16", [=] { return placed(d, Dtype::float16, 1e-6); });
    add("subnormal_bfloat16", [=] { return placed(d, Dtype::bfloat16, 1e-39); });
    add("tiny_float64", [=] { return placed(d, f64, 1e-100); });
    add("huge_float16", [=] { return placed(d, Dtype::float16, 6500); });
    add("huge_float32", [=] { return placed(d, f32, 3.4e37); });
    add("huge_float64", [=] { return placed(d, f64, 9.9e98); });
    add("columns_of_all_scales", [=] { return columns_of_all_scales(d); });
    add("fill_in_one_row", [=] { return filled(d, f32, 9.97e36, 301, 0); });
    add("fill_in_most_rows", [=] { return filled(d, f32, 9.97e36, 1, 0); });
    add("fill_in_centroids", [=] { return filled(d, f32, 9.97e36, 0, 7); });
    add("fill_in_most_centroids", [=] { return filled(d, f32, 9.97e36, 0, 1); });
    add("fill_in_both", [=] { return filled(d, f32, 9.97e36, 13, 5); });
    add("fill_at_the_limit", [=] { return filled(d, f64, 1e100, 13, 5); });
    add("fill_just_past_float16", [=] { return filled(d, f32, 7e4, 13, 5); });
  }
  for (const size_t d : {16, 250, 1100}) {
    for (const int bits : {10, 11, 13, 14, 23}) {
      cases.push_back({"one_way_rounding_" + std::to_string(bits) + "_bits_d" + std::to_string(d),
                       [=] { return one_way_rounding(d, bits); }});
    }
  }
  for (const auto& [d, k] : {std::pair<size_t, size_t>{160, 20}, {192, 150}, {520, 140}}) {
    for (const int bits : {0, 2}) {
      cases.push_back({"short_centroids_" + std::to_string(bits) + "_d" + std::to_string(d),
                       [d, k, bits] { return short_centroids(d, k, bits); }});
    }
  }
  for (const size_t d : {512, 4100}) {
    const std::string suffix = "_d" + std::to_string(d);
    cases.push_back({"exact_short_centroids" + suffix, [=] { return exact_short_centroids(d); }});
    cases.push_back({"positive" + suffix, [=] { return all_positive(d, Dtype::uint8, false); }});
    cases.push_back({"positive_off_centre" + suffix, [=] { return all_positive(d, f32, true); }});
  }
  return cases;
}

}  // namespace starmeans::test
