#include "runtime/core/models.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "runtime/core/task.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

struct Sleep {
  static constexpr auto name = "test_sleep";
  using Operands = std::tuple<std::uint64_t, Modify<int>>;
  static Cost cost(std::uint64_t milliseconds, auto...) { return {.flops = milliseconds}; }
  static void cpu(std::uint64_t milliseconds, std::span<int> /*array*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  }
};

struct Touch {
  static constexpr auto name = "test_touch";
  using Operands = std::tuple<Modify<int>, int>;
  static void cpu(std::span<int> array, int value) { array[0] = value; }
};

TEST(Models, TimeEachOperationOfATaskByWhatDrivesItsCost) {
  const Awake awake(runtime());
  Models& host = models(runtime());
  const bool measured_before = host.measures();
  host.measure(true);
  auto small = Data<int>::owned(10);
  auto large = Data<int>::owned(1000);
  Task task(Place::cores());
  task.add<Touch>(small, 1).add<Touch>(small, 2).add<Touch>(large, 1);
  task.add<Sleep>(1, small).add<Sleep>(16, small).add<Sleep>(16, small).expect_share(0.25);
  task.submit();
  small.wait_home();
  host.measure(measured_before);

  const Models::Measured measured = host.take_measured();
  std::map<double, unsigned> touches;
  for (const Timing& timing : measured.at(Touch::name)[cpu_worker]) {
    touches[timing.bytes] = timing.samples;
  }
  EXPECT_EQ(touches, (std::map<double, unsigned>{{40, 2}, {4000, 1}}));

  host.learn(measured, Models::Keep::nothing, false);
  std::map<double, double> sleeps;
  for (const Timing& timing : measured.at(Sleep::name)[cpu_worker]) {
    sleeps[timing.flops] = host.predict({Sleep::name, {}, timing.footprint}, cpu_worker);
  }
  ASSERT_EQ(sleeps.size(), 3U);
  EXPECT_GE(sleeps.at(1), 0.001);
  EXPECT_GE(sleeps.at(4), 0.016);
  EXPECT_GE(sleeps.at(16), 0.016);
}

TEST(Models, GuessAtAnOperationThatWasNeverMeasured) {
  for (const WorkerKind kind : worker_kinds) {
    const double small = models(runtime()).predict({"test_unknown", {1000}, 1}, kind);
    EXPECT_GT(small, 0);
    EXPECT_GT(models(runtime()).predict({"test_unknown", {1000, 1 << 30}, 2}, kind), small);
  }
}

}  // namespace
}  // namespace starmeans::test
