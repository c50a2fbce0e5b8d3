#include "runtime/kmeans/transform.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "codelets/kmeans/all_distances.hpp"
#include "codelets/kmeans/inspect.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/task.hpp"

namespace starmeans::kmeans {
namespace {

template <class T>
struct Part {
  std::size_t first_row;
  RowShape shape;
  Data<const std::byte> rows;
  Data<T> distances;
  Data<double> divisors{};
  Magnitudes found{};
  Data<Magnitudes> magnitudes{};
};

}  // namespace

template <class T>
void write_distances(const Shard& shard, std::span<const double> centroids, std::span<T> out) {
  const JoinedRows& rows = shard.rows();
  const std::size_t clusters = centroids.size() / rows.columns;
  if (out.size() != rows.rows * clusters) {
    throw InputError(fmt::format("the output has {} values, but {} rows and {} centroids need {}",
                                 out.size(), rows.rows, clusters, rows.rows * clusters));
  }
  const std::vector<double> panels_home = centroid_panels(centroids, rows.columns);
  Data<const double> panels(std::span{panels_home});
  const bool cosine = shard.metric() == Metric::cosine;
  HostArray<double> divisors(cosine ? rows.rows : 0);
  // About a millisecond of work, and enough rows to repay reading the centroids.
  const std::size_t part_rows =
      std::max<std::size_t>((1 << 23) / ((clusters + 8) * (rows.columns + 8)), 8);

  std::deque<Part<T>> in_flight;
  const auto finish_oldest = [&] {
    Part<T>& part = in_flight.front();
    part.magnitudes.send_home();
    part.distances.send_home();
    shard.runtime().check();
    if (!part.found.in_range()) shard.reject_bad_row(part.first_row, part.shape.count);
    in_flight.pop_front();
  };
  for (std::size_t first = 0; first < rows.rows; first += in_flight.back().shape.count) {
    if (in_flight.size() > 8 * static_cast<std::size_t>(shard.runtime().cpu_workers())) {
      finish_oldest();
    }
    const MatrixView slice = rows.slice(first, part_rows);
    Part<T>& part = in_flight.emplace_back(Part<T>{
        first,
        {rows.dtype, static_cast<std::uint32_t>(slice.rows),
         static_cast<std::uint32_t>(rows.columns)},
        Data<const std::byte>(std::span(static_cast<const std::byte*>(slice.data), slice.bytes())),
        Data<T>(out.subspan(first * clusters, slice.rows * clusters))});
    part.magnitudes = Data<Magnitudes>(std::span(&part.found, 1));
    Task task(Place::cores());
    if (cosine) {
      part.divisors = Data<double>(divisors.span().subspan(first, slice.rows));
      task.add<FindDivisors>(part.shape, part.rows, part.divisors);
    }
    task.add<Inspect>(part.shape, part.rows, part.divisors, part.magnitudes);
    task.add<AllDistances<T>>(part.shape, part.rows, part.divisors, panels, part.distances);
    task.submit();
  }
  while (!in_flight.empty()) finish_oldest();
}

template void write_distances(const Shard&, std::span<const double>, std::span<float>);
template void write_distances(const Shard&, std::span<const double>, std::span<double>);

}  // namespace starmeans::kmeans
