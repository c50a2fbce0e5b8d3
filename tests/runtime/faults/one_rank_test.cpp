#include <cstdlib>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/core/failure.hpp"
#include "runtime/core/task.hpp"
#include "runtime/kmeans/scores.hpp"
#include "runtime/kmeans/standardize.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/runtime.hpp"

namespace {

/// Smaller ones also occur in destructors and while messages are posted, where a failure is fatal.
thread_local std::size_t large_allocation = 1024;
/// Counts this thread's large allocations down to one that fails.
thread_local long allocations_left = -1;

}  // namespace

void* operator new(std::size_t bytes) {
  if (bytes >= large_allocation && allocations_left-- == 0) throw std::bad_alloc();
  if (void* const memory = std::malloc(bytes + (bytes == 0 ? 1 : 0))) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes + 1);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace starmeans::test {
namespace {

bool is_last_rank() { return runtime().ranks().rank() == runtime().ranks().size() - 1; }

/// The error's text, after expecting it to name the last rank. Empty if there is none.
std::string error_of(const std::function<void()>& call) {
  try {
    call();
    return "";
  } catch (const Error& error) {
    const int last = runtime().ranks().size() - 1;
    const std::string& origin = dynamic_cast<const SharedFailure&>(error).origin;
    EXPECT_TRUE(last == 0 || origin.starts_with("rank " + std::to_string(last) + " on ")) << origin;
    return error.what();
  }
}

/// Fails each large allocation of the call in turn, on the last rank. Returns how many there were.
long fail_each_allocation(const std::function<void()>& call) {
  for (long failures = 0;; ++failures) {
    const std::string error = error_of([&] {
      allocations_left = is_last_rank() ? failures : -1;
      call();
    });
    const bool was_injected = std::exchange(allocations_left, -1) < 0 && is_last_rank();
    if (on_every_rank(!was_injected)) {
      EXPECT_EQ(error, "");
      return failures;
    }
    EXPECT_EQ(error, "out of host memory") << "allocation " << failures;
  }
}

class OneRank : public testing::Test {
 protected:
  Problem problem =
      Problem::seeded({blobs(450, 8), Dtype::float32}, 20, kmeans::Init::kmeans_plus_plus);
  Shard shard = own_shard(450, Sharding::even);
  MatrixView rows = problem.rows.view().slice(shard.first, shard.count);
  kmeans::FitParameters& parameters = problem.parameters;
};

TEST_F(OneRank, OutOfMemoryAnywhereFailsAllAndLeavesTheRuntimeUsable) {
  parameters.max_iter = 2;
  parameters.wants_state = [] { return true; };
  parameters.on_state = [](const kmeans::FitState&) {};
  const Outcome undisturbed = fit(problem);
  kmeans::FitResult result;
  EXPECT_GT(fail_each_allocation([&] { result = kmeans::fit(runtime(), rows, parameters); }), 20);
  EXPECT_EQ(result.centroids, undisturbed.centroids);
  EXPECT_GT(fail_each_allocation([&] { kmeans::predict(runtime(), rows, result.centroids); }), 0);
  EXPECT_GT(fail_each_allocation([&] { kmeans::score(runtime(), result, {}); }), 0);
  EXPECT_GT(fail_each_allocation([&] { kmeans::measure_columns(runtime(), rows, {}, {}); }), 0);

  // All clusters but one start empty.
  problem.start.assign(20 * 8, 0);
  parameters.start = problem.start;
  EXPECT_GT(fail_each_allocation([&] { kmeans::fit(runtime(), rows, parameters); }), 5);
}

TEST_F(OneRank, OutOfMemoryInMidPassReleasesThoseThatWaitForItsSums) {
  if (runtime().ranks().size() == 1) GTEST_SKIP() << "needs several ranks";
  parameters.tuning.batch_rows = 10;
  for (const long allocation : {0, 3, 10, 30}) {
    parameters.on_progress = [&](const kmeans::Progress& progress) {
      if (!is_last_rank() || progress.phase != kmeans::Phase::iterating) return;
      large_allocation = 0;
      allocations_left = allocation;
    };
    EXPECT_EQ(error_of([&] { kmeans::fit(runtime(), rows, parameters); }), "out of host memory");
    large_allocation = 1024;
  }
}

TEST_F(OneRank, ATaskThatThrowsEndsTheFitOnAll) {
  const Outcome undisturbed = fit(problem);
  parameters.on_progress = [](const kmeans::Progress& progress) {
    if (!is_last_rank() || progress.phase != kmeans::Phase::iterating || progress.step > 1) return;
    Task(Place::cores()).call([] { throw std::out_of_range("in a task"); }).submit();
    while (!task_failure()) {
    }
  };
  EXPECT_EQ(error_of([&] { fit(problem); }), "in a task");
  parameters.on_progress = {};
  EXPECT_TRUE(same(fit(problem), undisturbed));
}

TEST_F(OneRank, AStateThatCannotBeKeptEndsTheFitOnAll) {
  parameters.wants_state = [] { return runtime().ranks().rank() == 0; };
  parameters.on_state = [](const kmeans::FitState& state) {
    if (is_last_rank() && !state.current.iteration_seconds.empty()) throw Error("disk full");
  };
  EXPECT_EQ(error_of([&] { fit(problem); }), "disk full");
}

TEST(Join, CarriesValuesLongerThanItsBuffer) {
  const Ranks& ranks = runtime().ranks();
  const auto part = [](int rank) {
    return std::string(rank == 1 ? 7 : 9'000'001, 'a' + rank) + '.';
  };
  std::string expected;
  for (int rank = 0; rank < ranks.size(); ++rank) expected += part(rank);
  const std::vector<char> joined = ranks.join<char>(part(ranks.rank()));
  EXPECT_TRUE(std::string_view(joined.data(), joined.size()) == expected);
}

}  // namespace
}  // namespace starmeans::test
