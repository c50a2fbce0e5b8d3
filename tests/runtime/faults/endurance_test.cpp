#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "runtime/core/gpu_memory.hpp"
#include "runtime/core/traffic.hpp"
#include "tests/runtime/faults/states.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

std::size_t from_environment(const char* name, std::size_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : otherwise;
}

struct Usage {
  long heap = static_cast<long>(mallinfo2().uordblks + mallinfo2().hblkhd);
  long mapped = 0;
  long resident = 0;
  long files = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  long free_on_gpu = runtime().gpus() > 0 ? static_cast<long>(gpu_budget(runtime(), 0)) : 0;

  Usage() {
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    mapped *= sysconf(_SC_PAGESIZE);
    resident *= sysconf(_SC_PAGESIZE);
  }
};

TEST(Endurance, MemoryIsFlatOver200Fits) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer holds freed memory back, and finds leaks by itself";
#endif
  std::vector<Problem> problems;
  for (const kmeans::Init init : all_inits) {
    for (const Dtype dtype : {Dtype::float32, Dtype::uint8}) {
      problems.push_back(Problem::seeded({blobs(1500, 6, dtype), dtype}, 5, init));
      problems.back().parameters.max_iter = 2;
    }
  }
  const auto usage_after = [&](std::size_t fits) {
    for (std::size_t index = 0; index < fits; ++index) fit(problems[index % problems.size()]);
    return Usage();
  };
  const Usage warm = usage_after(40);
  const Usage last = usage_after(160);
  std::cout << "growth in bytes: heap " << last.heap - warm.heap << ", resident "
            << last.resident - warm.resident << ", mapped " << last.mapped - warm.mapped << ", GPU "
            << warm.free_on_gpu - last.free_on_gpu << '\n';
  // One lost array of labels in each fit would be 960 kB, and one lost page 655 kB.
  EXPECT_LT(last.heap - warm.heap, 200'000);
  EXPECT_LT(last.resident - warm.resident, 600'000);
  EXPECT_EQ(last.files, warm.files);
  // Other ranks on the GPU make its free memory vary.
  EXPECT_TRUE(last.free_on_gpu >= warm.free_on_gpu || runtime().ranks().size() > 1);
}

TEST(Scale, BytesOfAnIterationDoNotDependOnTheRows) {
  if (runtime().ranks().size() == 1) GTEST_SKIP() << "needs several ranks";
  const auto bytes_of_three_iterations = [](std::size_t rows) {
    // Floats get wider sums as more rows bring more binary digits.
    Problem problem = Problem::spaced({blobs(rows, 4, Dtype::uint8), Dtype::uint8}, 30, 5);
    std::vector<std::uint64_t> sent;
    problem.parameters.on_progress = [&](auto&) { sent.push_back(sent_traffic().bytes); };
    fit(problem);
    return sent.at(4) - sent.at(1);
  };
  const std::uint64_t bytes = bytes_of_three_iterations(2000);
  EXPECT_GT(bytes, 30U * 4 * 8);
  EXPECT_EQ(bytes_of_three_iterations(200'000), bytes);
}

Problem random_problem(Random& random) {
  const auto up_to = [&](int bits) { return 1 + random.below(1U << random.below(bits + 1)); };
  const Dtype dtype = all_dtypes[random.below(all_dtypes.size())];
  const std::size_t columns = up_to(7);
  const Matrix distinct = blobs(up_to(11), columns, dtype, random.below(1000));
  const Rows rows(repeated(distinct, random.below(4) == 0 ? 3 : 1), dtype);
  const std::size_t k = std::min(up_to(6), rows.view().rows);
  Problem problem = random.below(3) == 0
                        ? Problem::seeded(rows, k, all_inits[random.below(2)], random.below(99))
                        : Problem::spaced(rows, k);
  kmeans::FitParameters& parameters = problem.parameters;
  parameters.n_init = 1 + random.below(2);
  parameters.max_iter = 1 + random.below(8);
  parameters.tol = random.below(2) == 0 ? 0 : 1e-2;
  parameters.inertia_tol = random.below(4) == 0 ? 1e-2 : 0;
  if (dtype == Dtype::float32 && random.below(2) == 0) parameters.metric = kmeans::Metric::cosine;
  if (random.below(3) == 0) {
    const auto weight = [&](std::size_t row, auto) { return random.whole(row < k ? 1 : 0, 5) / 3; };
    problem.weights = tabulate(rows.view().rows, 1, weight).values;
  }
  return problem;
}

void shuffle_layout(Problem& problem, Random& random) {
  problem.sharding = all_shardings[random.below(all_shardings.size())];
  const std::size_t batches = random.below(12);
  problem.parameters.tuning.batch_rows = batches == 0 ? 0 : 1 + problem.rows.view().rows / batches;
}

/// soak.sh runs this on many ranks and schedulers.
TEST(Soak, RandomFitsAreExactAndResume) {
  const std::size_t first = from_environment("STARMEANS_SOAK_SEED", 0);
  for (std::size_t seed = first; seed < first + from_environment("STARMEANS_SOAK_CASES", 8);
       ++seed) {
    SCOPED_TRACE(testing::Message() << "STARMEANS_SOAK_SEED=" << seed);
    Random random(seed);
    Problem problem = random_problem(random);
    shuffle_layout(problem, random);
    const auto [outcome, states] = fit_with_states(problem);
    shuffle_layout(problem, random);
    EXPECT_TRUE(same(outcome, problem.start.empty() ? fit(problem) : reference_fit(problem)));
    EXPECT_TRUE(belongs_to_centroids(outcome, problem));
    EXPECT_TRUE(same(fit_from(states.at(random.below(states.size())), problem), outcome));
  }
}

}  // namespace
}  // namespace starmeans::test
