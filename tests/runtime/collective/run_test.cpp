#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <thread>

#include "codelets/collective/words.hpp"
#include "runtime/collective/device.hpp"
#include "runtime/collective/standard.hpp"
#include "runtime/core/task.hpp"
#include "runtime/core/traffic.hpp"
#include "tests/runtime/collective/cases.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

using namespace collective;

/// A buffer of any kind.
template <class T>
class Array {
 public:
  Array(std::size_t count, Place place, bool mapped) : on_gpu_(place.is_gpu()) {
    const std::size_t bytes = (count + 1) * sizeof(T);
    memory_ = mapped    ? allocate_shared(bytes, 1, place)
              : on_gpu_ ? allocate_on_gpu(bytes, 0)
                        : allocate_pages(bytes);
    span = {static_cast<T*>(memory_.get()) + count % 2, count};  // Not always aligned.
  }

  void set(const std::vector<T>& values) { copy(span.data(), values.data()); }

  std::vector<T> get() {
    std::vector<T> values(span.size());
    copy(values.data(), span.data());
    return values;
  }

  std::span<T> span;

 private:
  void copy(T* to, const T* from) {
    if (!on_gpu_ || span.empty()) return void(std::copy_n(from, span.size(), to));
    Stream stream(0);
    stream.copy(to, from, span.size_bytes());
    stream.synchronize();
  }

  bool on_gpu_;
  std::shared_ptr<void> memory_;
};

/// In host memory, or on the GPU.
class Real : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam() && !on_every_rank(runtime().gpus() > 0)) GTEST_SKIP() << "no GPU";
  }
  static Place place() { return GetParam() ? Place{0} : Place::cores(); }

  /// Runs an all-reduce in place.
  template <class T>
  static std::vector<T> reduced(const std::vector<T>& values, Operator operation) {
    Description description(ranks(), scalar_of<T>());
    all_reduce(description, {}, {}, values.size(), operation);
    Array<T> array(values.size(), place(), true);
    array.set(values);
    Collective collective(runtime(), description, {array.span}, {.place = place()});
    EXPECT_EQ(collective.settings().transports.back(),
              GetParam() ? Transport::ipc : Transport::shared);
    collective.run();
    return array.get();
  }

  template <class T>
  static void expect_operators() {
    const auto value = [](int from, std::size_t index) {
      return static_cast<T>(static_cast<int>((from * 37 + index * 11) % 251) - 125);
    };
    std::vector<T> own(333);
    std::vector<T> sums(own.size());
    std::vector<T> least(own.size(), std::numeric_limits<T>::max());
    std::vector<T> most(own.size(), std::numeric_limits<T>::lowest());
    for (std::size_t index = 0; index < own.size(); ++index) {
      own[index] = value(rank(), index);
      for (int from = 0; from < ranks(); ++from) {
        sums[index] += value(from, index);
        least[index] = std::min(least[index], value(from, index));
        most[index] = std::max(most[index], value(from, index));
      }
    }
    EXPECT_EQ(reduced(own, Operator::sum), sums);
    EXPECT_EQ(reduced(own, Operator::min), least);
    EXPECT_EQ(reduced(own, Operator::max), most);
  }
};

INSTANTIATE_TEST_SUITE_P(RealMemory, Real, testing::Bool(),
                         [](const auto& info) { return info.param ? "Gpu" : "Host"; });

TEST_P(Real, TheEightEqualMpis) {
  if (ranks() == 1) GTEST_SKIP() << "needs a launcher";
  for (const std::size_t bytes : {1, 70'000, 4'300'000}) {
    if (bytes > 1'000'000 && ranks() > 3) continue;
    Comparison comparison(
        runtime(), {.bytes = bytes, .root = ranks() - 1, .repeats = 1, .settings = {place()}});
    for (int index = 0; index < 8; ++index) {
      EXPECT_TRUE(comparison.measure(static_cast<Standard>(index)).correct)
          << standard_names[index] << " of " << bytes;
    }
  }
}

TEST_P(Real, AnyDescriptionRunsAgainAndAgain) {
  const char* const soak = std::getenv("STARMEANS_COLLECTIVE_CASES");
  for (int seed = 0; seed < (soak != nullptr ? std::stoi(soak) : 24); ++seed) {
    Random random(seed * 100 + ranks());
    const Description description = random_description(random, ranks(), seed % 4 == 0 ? 20 : 9000);
    const Settings settings =
        seed % 3 == 0 ? Settings{place()} : random_settings(random, ranks(), GetParam());
    std::vector<Array<std::uint64_t>> arrays;
    std::vector<Buffer> buffers;
    const Contents shapes = symbols_for(description);
    for (const Words& words : shapes[rank()]) {
      buffers.emplace_back(arrays.emplace_back(words.size(), place(), draw(random, 4) > 0).span);
    }
    const bool bound = draw(random, 4) > 0;
    Collective collective(runtime(), description, bound ? buffers : std::vector<Buffer>{},
                          settings);
    const Traffic before = sent_traffic();
    for (int run = 0; run < 3; ++run) {
      const Contents contents = symbols_for(description, run);
      for (std::size_t buffer = 0; buffer < arrays.size(); ++buffer) {
        arrays[buffer].set(contents[rank()][buffer]);
      }
      if ((run + rank()) % 2 == 0) {
        collective.run(buffers);
      } else {
        collective.start(buffers);
        collective.wait();
      }
      const Contents expected = interpret(description, contents);
      for (std::size_t buffer = 0; buffer < arrays.size(); ++buffer) {
        EXPECT_TRUE(arrays[buffer].get() == expected[rank()][buffer]) << "seed " << seed;
      }
    }
    const auto sent = runtime().ranks().gather(sent_traffic().bytes - before.bytes);
    const auto planned = collective.bytes_per_level();
    EXPECT_EQ(std::reduce(sent.begin(), sent.end()),
              3 * std::reduce(planned.begin(), planned.end()));
  }
}

TEST_P(Real, EveryTypeAndOperator) {
  expect_operators<std::int8_t>();
  expect_operators<std::uint8_t>();
  expect_operators<std::int32_t>();
  expect_operators<std::uint32_t>();
  expect_operators<std::int64_t>();
  expect_operators<std::uint64_t>();
  expect_operators<float>();
  expect_operators<double>();
}

TEST_P(Real, NanSpreads) {
  std::vector<float> own(100, 1);
  for (std::size_t index = rank(); index < own.size(); index += ranks()) own[index] = NAN;
  for (const Operator operation : {Operator::min, Operator::max}) {
    for (const float value : reduced(own, operation)) EXPECT_TRUE(std::isnan(value));
  }
}

TEST_P(Real, APlanAlwaysAddsInTheSameOrder) {
  Random random(rank());
  std::vector<float> own(5000);
  for (float& value : own) value = std::ldexp(draw(random, 1 << 24) - (1 << 23), draw(random, 20));
  Description description(ranks(), Scalar::float32);
  all_reduce(description, {0}, {1}, own.size());
  Array<float> from(own.size(), place(), true);
  Array<float> to(own.size(), place(), true);
  from.set(own);
  Collective collective(runtime(), description, {from.span, to.span},
                        {.place = place(),
                         .hierarchy = {3, 3},
                         .transports = {Transport::messages, Transport::shared}});
  collective.run();
  const std::vector<float> first = to.get();
  for (int late = 0; late < ranks(); ++late) {
    if (late == rank()) std::this_thread::sleep_for(std::chrono::milliseconds(3));
    collective.run();
    EXPECT_TRUE(to.get() == first);
  }
  const std::vector<float> all = runtime().ranks().join(std::span(first));
  EXPECT_TRUE(std::equal(all.begin() + first.size(), all.end(), all.begin()));
}

TEST_P(Real, RunsTakeTheirPlaceAmongTasks) {
  const Awake awake(runtime());
  constexpr std::size_t count = 300'001;
  auto ones = Data<std::uint64_t>::owned(count);
  std::ranges::fill(ones.modify(), 1);
  auto part = Data<std::uint64_t>::temporary(count);
  auto sum = Data<std::uint64_t>::temporary(count);
  auto total = Data<std::uint64_t>::owned(count);
  part.keep_on(place().gpu);
  Description description(ranks(), Scalar::uint64);
  all_reduce(description, {0}, {1}, count);
  Collective collective(runtime(), description, {}, {.place = place()});
  submit<Fill<std::uint64_t>>(place(), part, 0);
  for (int round = 0; round < 4; ++round) {
    submit<AddWords>(place(), WordRange{count}, ones, part);
    collective.submit({part, sum});
    submit<AddWords>(Place::cores(), WordRange{count}, sum, total);
  }
  EXPECT_EQ(std::ranges::count(total.read(), (1 + 2 + 3 + 4) * ranks()), count);
  runtime().check();
}

}  // namespace
}  // namespace starmeans::test
