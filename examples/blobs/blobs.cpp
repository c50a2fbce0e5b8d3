// Clusters points that are sharded over the ranks of a program that owns MPI.
//
//     mpirun -np 2 ./blobs

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <random>
#include <span>
#include <starmeans/mpi.hpp>
#include <starmeans/starmeans.hpp>
#include <vector>

namespace {

constexpr std::size_t points = 100'000;
constexpr std::size_t columns = 32;
constexpr std::size_t blobs = 10;

/// Point i is unit noise around the centre of blob i mod 10, which lies 20 along that axis.
std::vector<float> make_points(std::size_t first, std::size_t count) {
  std::mt19937_64 random(first);
  std::normal_distribution<float> noise;
  std::vector<float> values(count * columns);
  std::ranges::generate(values, [&] { return noise(random); });
  for (std::size_t row = 0; row < count; ++row) values[row * columns + (first + row) % blobs] += 20;
  return values;
}

/// The points, over all ranks, whose centroid lies in their own blob.
long count_right(std::size_t first, std::span<const std::int32_t> labels,
                 std::span<const double> centroids) {
  long right = 0;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    // A centroid between two blobs is in neither.
    if (centroids[labels[row] * columns + (first + row) % blobs] > 18) ++right;
  }
  MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  return right;
}

bool cluster() {
  starmeans::Runtime runtime(starmeans::communicator(MPI_COMM_WORLD));
  const std::size_t rank = runtime.ranks().rank();
  const std::size_t ranks = runtime.ranks().size();
  const std::size_t first = points * rank / ranks;
  const std::size_t count = points * (rank + 1) / ranks - first;
  const std::vector<float> values = make_points(first, count);

  namespace kmeans = starmeans::kmeans;
  const starmeans::MatrixView shard{values.data(), starmeans::Dtype::float32, count, columns};
  const kmeans::FitResult model = kmeans::fit(runtime, shard,
                                              {.n_clusters = blobs,
                                               .init = kmeans::Init::kmeans_plus_plus,
                                               .tuning = {.batch_rows = 10'000}});
  const kmeans::Labelling predicted = kmeans::predict(runtime, shard, model.centroids);

  const double percent =
      100.0 * count_right(first, predicted.labels.span(), model.centroids) / points;
  if (rank == 0) {
    std::printf("%zu ranks, %u iterations: %.2f%% of the points are in their true cluster\n", ranks,
                model.n_iter, percent);
  }
  return percent >= 99;
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  bool passed = false;
  try {
    passed = cluster();
  } catch (const starmeans::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  MPI_Finalize();
  return passed ? 0 : 1;
}
