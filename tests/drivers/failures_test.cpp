#include <algorithm>
#include <cmath>
#include <csignal>
#include <thread>

#include "tests/drivers/background.hpp"

namespace starmeans::test {
namespace {

namespace fs = std::filesystem;

class Failure : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    put("rows.npy", npy(noise(3000, 4), 4));
  }

  /// mpirun otherwise takes two seconds over ranks that have exited already.
  static Outcome outcome_of(const std::string& command) {
    return Background("env OMPI_MCA_odls_base_sigkill_timeout=0 " + command).wait();
  }

  static Outcome fit_with_rank_1(const std::string& setup, const std::string& arguments) {
    return outcome_of(on_ranks(2, "if [ $rank = 1 ]; then " + setup + "; fi") + program() + "fit " +
                      arguments);
  }

  static void put_zeros(const std::string& path, std::size_t rows) {
    put(path, npy("<f4", '(' + std::to_string(rows) + ", 1)", ""));
    fs::resize_file(path, fs::file_size(path) + 4 * rows);
  }

  static bool may_mount() { return outcome_of("unshare --mount true").status == 0; }
};

TEST_F(Failure, AShardThatOneRankCannotRead) {
  fs::create_directory("elsewhere");
  const std::string arguments = "rows.npy -k 2 -o " + fs::absolute("out").string();
  EXPECT_TRUE(ended_with(fit_with_rank_1("cd elsewhere", arguments), 2,
                         {"rows.npy", "No such file", "(rank 1 on "}));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(Failure, NotANumberInOneRanksRows) {
  std::vector<float> values = noise(3000, 4);
  values[4 * 2900 + 1] = NAN;
  put("rows.npy", npy(values, 4));
  EXPECT_TRUE(ended_with(fit_with_rank_1("true",
                                         "rows.npy -k 2 --init random -o out "
                                         "--checkpoint-seconds 0"),
                         2, {"row 2900, column 1", "NaN", "(rank 1 on "}));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(Failure, NoMemoryOnOneRank) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer cannot start under a limit on memory";
#endif
  put_zeros("large.npy", std::size_t{1} << 32);
  const std::string setup =
      "memory=1M; if [ $rank = 1 ]; then ulimit -d 4000000; memory=1T; fi\n"
      "set -- \"$@\" --host-memory $memory";
  EXPECT_TRUE(ended_with(outcome_of(on_ranks(2, setup) + program() + "fit large.npy -k 1 -o out"),
                         1, {"out of host memory", "(rank 1 on "}));
}

TEST_F(Failure, NoMemoryForOpenBlas) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer cannot start under a limit on memory";
#endif
  put("t.tns", "1 1 1 1\n2 2 2 2\n");
  for (const char* job : {"cpd t.tns -o out", "gemm rows.npy rows.npy --transpose-b -o c.npy"}) {
    EXPECT_TRUE(ended_with(run(job, 1, "ulimit -d 120000; STARPU_NCUDA=0 STARPU_NCPU=1 timeout 20"),
                           1, {"out of host memory"}));
  }
}

TEST_F(Failure, AMappedInputThatShrinks) {
  for (const int ranks : {1, 2}) {
    put("wide.npy", npy(noise(20'000, 100), 100));
    Background job((ranks > 1 ? on_ranks(ranks) : "") + "env STARPU_NCUDA=0 " + program() +
                   "fit wide.npy -k 9 --n-init 1000000 --host-memory 1M -o out");
    ASSERT_TRUE(job.reaches_fit());
    fs::resize_file("wide.npy", 6'000'000);
    EXPECT_TRUE(ended_with(job.wait(), 1, {"wide.npy: shrank", ranks > 1 ? "(rank 1 on " : ""}));
  }
}

TEST_F(Failure, NoRoomForTheModelIsFoundBeforeTheWork) {
  put("wide.npy", npy(noise(2000, 100), 100));
  put("t.tns", "1 1 1 1\n2 9000 2 2\n");
  for (const auto& [job, file] : {std::pair("fit wide.npy -k 1000 -o out", "out/centroids.npy"),
                                  std::pair("cpd t.tns -o out", "out/mode2.npy")}) {
    const Outcome outcome = run(job, 1, "ulimit -f 200;");
    EXPECT_TRUE(ended_with(outcome, 1, {file, "cannot write its"}));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_F(Failure, ATraceOnSomeRanksOnly) {
  EXPECT_TRUE(ended_with(
      fit_with_rank_1("export STARPU_FXT_TRACE=1 STARPU_FXT_PREFIX=.", "rows.npy -k 2 -o out"), 2,
      {"STARPU_FXT_TRACE", "1 of 2 ranks"}));
}

TEST_F(Failure, ASlowFirstRankStillReportsAFailedStart) {
  std::vector<std::jthread> other_work(std::min(std::thread::hardware_concurrency(), 4U));
  for (std::jthread& thread : other_work) {
    thread = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  const std::string setup = "export STARPU_SCHED=x; [ $rank = 1 ] || set -- nice \"$@\"";
  for (int round = 0; round < 4; ++round) {
    EXPECT_TRUE(
        ended_with(outcome_of(on_ranks(2, setup) + program() + "info"), 2, {"STARPU_SCHED"}));
  }
}

TEST_F(Failure, OneRankCannotWriteItsLabels) {
  // The limit leaves room for MPI's shared memory.
  put_zeros("long.npy", 3'000'000);
  EXPECT_TRUE(ended_with(fit_with_rank_1("ulimit -f 10000", "long.npy -k 1 --init random -o out"),
                         1, {"labels.npy", "cannot write", "(rank 1 on "}));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(Failure, NoRoomForTheLabelsIsFoundBeforeTheRowsAreRead) {
  put_zeros("long.npy", 100'000);
  const Outcome outcome = run("fit long.npy -k 1 -o out", 1, "ulimit -f 200;");
  EXPECT_TRUE(ended_with(outcome, 1, {"out/labels.npy", "400000 bytes"}));
  EXPECT_EQ(outcome.out, "");
}

TEST_F(Failure, TasksThatSrunDidNotJoinAreToldSo) {
  Background first(program() + "fit rows.npy -k 9 --n-init 1000000 -o out");
  ASSERT_TRUE(first.reaches_fit());
  EXPECT_TRUE(mentions(run("fit rows.npy -k 9 -o out", 1, "SLURM_STEP_ID=0").err, {"--mpi=pmix"}));
}

TEST_F(Failure, ACheckpointThatCannotBeWrittenLeavesTheLast) {
  put("wide.npy", npy(noise(2000, 100), 100));
  const std::string fit =
      "fit wide.npy -k 200 --n-init 9999 -o out --resume --checkpoint-seconds 0";
  Background job(program() + fit);
  ASSERT_TRUE(job.reaches_file("out/fit.checkpoint"));
  // From the second run on it holds two models, and the limit below leaves room for one.
  ASSERT_TRUE(job.reaches([] { return contents("out/fit.checkpoint").size() > 300'000; }));
  job.send(SIGTERM);
  job.wait();
  const Files before = files_in("out");
  EXPECT_TRUE(ended_with(run(fit, 1, "ulimit -f 400;"), 1, {"fit.checkpoint", "cannot write"}));
  EXPECT_EQ(files_in("out"), before);
}

TEST_F(Failure, AFullOrReadOnlyFolderIsFoundBeforeTheInputIsRead) {
  if (!may_mount()) GTEST_SKIP() << "mounting needs root";
  fs::create_directory("out");
  const std::string fit = "fit missing.npy -k 2 -o out";
  put("fill", "mount -t tmpfs -o size=4k full out; echo >out/filler; exec \"$@\"");
  EXPECT_TRUE(ended_with(outcome_of("unshare --mount sh fill " + program() + fit), 1,
                         {"out/", "No space left"}));
  put("protect", "mount --bind -o ro out out; exec \"$@\"");
  EXPECT_TRUE(ended_with(fit_with_rank_1("set -- unshare --mount sh protect \"$@\"", fit.substr(4)),
                         2, {"Read-only", "(rank 1 on "}));
}

TEST_F(Failure, AKilledRankEndsTheJobAndLeavesACheckpoint) {
  const std::string fit = "fit rows.npy -k 9 --n-init 1000000 -o out --checkpoint-seconds 0";
  Background job(on_ranks(2) + program() + fit);
  ASSERT_TRUE(job.reaches_file("out/fit.checkpoint"));
  Background::send_to_rank(1, SIGKILL);
  const Outcome outcome = job.wait();
  EXPECT_TRUE(mentions(outcome.err, {"rank 1", "signal 9"}));
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  // mpirun may kill rank 0 before it can speak.
  if (mentions(outcome.err, {"starmeans: "})) {
    EXPECT_TRUE(ended_with(outcome, 128 + SIGKILL, {"a rank has died", "fit.checkpoint"}));
  }
  EXPECT_TRUE(is_refused(fit + " --resume --seed 1", {"seed: 0 then"}));
}

// Rank 0 leaves a file if it is left to finish its eight seconds of work.
TEST_F(Failure, DoesNotWaitForABusyRank) {
  EXPECT_TRUE(ended_with(outcome_of(on_ranks(3) + program("failing_job") + "memory"), 1,
                         {"out of host memory", "(rank "}));
  EXPECT_TRUE(ended_with(outcome_of(on_ranks(2) + program("failing_job") + "task"), 1,
                         {"a task threw", "(rank 1 on "}));
  EXPECT_FALSE(fs::exists("woke"));
}

TEST_F(Failure, ARuntimeThatCannotStartSaysSoOnce) {
  EXPECT_TRUE(
      ended_with(fit_with_rank_1("export STARPU_NCPU=0 STARPU_NCUDA=0", "rows.npy -k 2 -o out"), 2,
                 {"STARPU_NCPU", "(rank 1 on "}));
}

TEST_F(Failure, AWorkingSetBeyondTheGpuIsRefusedBeforeAnyFit) {
  ASSERT_TRUE(succeeds("fit rows.npy -k 2 -o out"));
  if (reported_number("/tasks/cuda") == 0) GTEST_SKIP() << "needs a GPU";
  put("wide.npy", npy(noise(4000, 256), 256));
  const Outcome outcome = run("fit wide.npy -k 2,4000 --gpu-memory 32M -o out");
  EXPECT_TRUE(ended_with(outcome, 2, {"33554432 bytes", "needs", "--gpu-memory"}));
  EXPECT_FALSE(mentions(outcome.out, {"inertia"}));
}

}  // namespace
}  // namespace starmeans::test
