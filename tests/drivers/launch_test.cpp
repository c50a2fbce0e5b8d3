#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "tests/drivers/program.hpp"

namespace starmeans::test {
namespace {

namespace fs = std::filesystem;

const std::string fit = "fit rows.npy -k 5 --batch-rows 256 -q -o ";
const std::string calibrate = "calibrate --rows 3000 --dim 8 -k 5";
const std::string two_sockets = "STARPU_NCUDA=0 HWLOC_SYNTHETIC='pack:2 numa:1 core:2 pu:2' ";
const fs::path model = "models/codelets/45/kmeans_assign.node";

class Launch : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    put("rows.npy", npy(blobs(4000, 8), 8));
  }

  /// The standard output of a run that must succeed in silence, with no calibration but its own.
  static std::string output_of(const std::string& arguments, const std::string& before = "",
                               int ranks = 1) {
    const Outcome outcome = run(
        arguments, ranks,
        "TMPDIR=$PWD XDG_CACHE_HOME=$PWD STARPU_PERF_MODEL_DIR=$PWD/models STARPU_HOSTNAME=node " +
            before);
    EXPECT_EQ(outcome.status, 0) << before << ' ' << arguments;
    if (!arguments.starts_with("calibrate")) {
      EXPECT_EQ(outcome.err, "") << before;
    }
    return outcome.out;
  }

  /// The calls that a model file has seen.
  static unsigned samples_in(const fs::path& file) {
    std::istringstream lines(contents(file));
    unsigned samples = 0;
    for (std::string line; std::getline(lines, line);) {
      if (line.size() > 9 && line[8] == '\t' && line[0] != '#') {
        samples += std::stoul(line.substr(line.rfind('\t')));
      }
    }
    return samples;
  }

  static fs::path shipped() {
    return fs::read_symlink("/proc/self/exe").parent_path() /
           "../share/starmeans/perfmodels/ref-epyc";
  }
};

TEST_F(Launch, InfoFollowsStarpusVariables) {
  EXPECT_TRUE(mentions(output_of("info", "STARPU_NCPU=3 STARPU_NCUDA=0 STARPU_SCHED=dmdas"),
                       {"rank 0 of 1", "3 CPU, 0 CUDA", "budget", "dmdas", "/models\n", "node",
                        "calibrated      no", "CUDA-aware MPI"}));
}

TEST_F(Launch, RanksDivideTwoSockets) {
  const std::string text = output_of("info", two_sockets, 2);
  const std::size_t second = text.find("rank 1 of 2");
  ASSERT_NE(second, std::string::npos) << text;
  EXPECT_TRUE(mentions(text.substr(0, second), {"2 CPU", "CPUs 0-3)", "NUMA nodes 0\n"}));
  EXPECT_TRUE(mentions(text.substr(second), {"2 CPU", "CPUs 4-7)", "NUMA nodes 1\n"}));
}

TEST_F(Launch, BadVariablesAreRefusedByName) {
  for (const std::string name : {"STARPU_SCHED", "STARPU_NCPU", "STARPU_LIMIT_CUDA_MEM",
                                 "STARPU_HOSTNAME", "STARPU_FXT_PREFIX"}) {
    const Outcome outcome = run("info", 1, "STARPU_FXT_TRACE=1 " + name + "=/proc/4GB");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(mentions(outcome.err, {"starmeans: error: ", name, "4GB"}));
  }
  EXPECT_TRUE(mentions(run("info", 1, "STARPU_PERF_MODEL_DIR=" + std::string(240, 'a')).err,
                       {"starmeans: error: ", "too long"}));
}

TEST_F(Launch, EveryLayoutGivesTheSameResult) {
  output_of(fit + "plain");
  for (const std::string scheduler : {"eager", "dmda", "dmdar", "dmdas"}) {
    output_of(fit + "out", "STARPU_SCHED=" + scheduler);
    EXPECT_EQ(reported("/scheduler"), '"' + scheduler + '"');
    EXPECT_EQ(results_in("out"), results_in("plain"));
  }
  output_of(fit + "out", "taskset -c " + std::to_string(sched_getcpu()));
  EXPECT_EQ(results_in("out"), results_in("plain"));
  EXPECT_FALSE(reported("/workers").contains("},{"));

  // dmda is sure to give work to every worker, and so to both nodes.
  output_of(fit + "out", two_sockets + "STARPU_USE_NUMA=1 STARPU_SCHED=dmda STARPU_SCHED_BETA=0");
  EXPECT_EQ(results_in("out"), results_in("plain"));
  EXPECT_EQ(reported("/links/0/from") + reported("/links/0/to"), R"("NUMA 0""NUMA 1")");
  EXPECT_GT(reported_number("/links/0/bytes"), 256 * 8 * 4);
  EXPECT_GT(reported_number("/links/1/bytes"), 0);
}

TEST_F(Launch, TheReportCountsWorkAndTraffic) {
  output_of(fit + "out", "STARPU_NCPU=1 STARPU_NCUDA=0", 2);
  EXPECT_EQ(reported("/workers/1/rank"), "1");
  EXPECT_GT(reported_number("/workers/1/tasks"), 2 * 8);
  EXPECT_NEAR(reported_number("/workers/0/tasks") + reported_number("/workers/1/tasks"),
              reported_number("/tasks/cpu"), 2);
  EXPECT_GT(reported_number("/workers/0/busy_seconds"), 0);
  EXPECT_LT(reported_number("/workers/0/busy_seconds"), reported_number("/seconds/total"));
  EXPECT_GT(reported_number("/between_ranks/bytes_by_rank/1"), 5 * 8 * 8);
  EXPECT_GT(reported_number("/peak_memory_bytes/1"), 1 << 20);
}

TEST_F(Launch, CalibrationFillsTheModelsAndOtherRunsLeaveThem) {
  EXPECT_TRUE(mentions(output_of(calibrate), {"kmeans_assign", "predicted", "median error"}));
  EXPECT_TRUE(mentions(output_of("info"), {"calibrated      yes"}));
  EXPECT_TRUE(mentions(output_of("info", "STARPU_HOSTNAME=other"), {"calibrated      no"}));
  const std::string calibrated = contents(model);
  output_of(fit + "out", "STARPU_SCHED=dmda");
  EXPECT_EQ(contents(model), calibrated);
}

TEST_F(Launch, StarpuCalibrateAddsToTheModelsOrStartsAnew) {
  output_of(fit + "out", "STARPU_CALIBRATE=1");
  const unsigned once = samples_in(model);
  EXPECT_GT(once, 0U);
  EXPECT_TRUE(mentions(output_of("info"), {"sizes timed for kmeans_assign: "}));
  output_of(fit + "out", "STARPU_CALIBRATE=1");
  EXPECT_EQ(samples_in(model), 2 * once);
  output_of(fit + "out", "STARPU_CALIBRATE=2");
  EXPECT_EQ(samples_in(model), once);
}

TEST_F(Launch, AModelThatWasCutShortCountsAsNone) {
  output_of(calibrate);
  fs::resize_file(model, fs::file_size(model) - 40);
  EXPECT_TRUE(mentions(output_of("info"), {"calibrated      no"}));
  output_of(fit + "out", "STARPU_SCHED=dmda");
}

TEST_F(Launch, ShippedModelsAreCopiedAndNeverChanged) {
  const Files before = files_in(shipped());
  const fs::path copy = fs::path(model).replace_extension("ref-epyc");
  EXPECT_TRUE(mentions(output_of("info", "STARPU_NCUDA=0 STARPU_HOSTNAME=ref-epyc"),
                       {"calibrated      yes"}));
  const unsigned shipped_samples = samples_in(copy);
  output_of(fit + "out", "STARPU_HOSTNAME=ref-epyc STARPU_CALIBRATE=1");
  EXPECT_GT(samples_in(copy), shipped_samples);
  output_of(fit + "out", "STARPU_HOSTNAME=ref-epyc STARPU_CALIBRATE=1 STARPU_PERF_MODEL_DIR=" +
                             shipped().string());
  EXPECT_EQ(files_in(shipped()), before);
}

TEST_F(Launch, APrivateFolderStandsInForAReadOnlyOne) {
  // Not even root can make a folder under /proc.
  const std::string read_only = "STARPU_PERF_MODEL_DIR=/proc/models ";
  output_of(fit + "out", read_only + "STARPU_SCHED=dmda STARPU_CALIBRATE=1");
  EXPECT_TRUE(mentions(output_of("info", read_only),
                       {"/starmeans-", "since /proc/models", "calibrated      yes"}));
  fs::permissions("starmeans-" + std::to_string(geteuid()), fs::perms::all);
  const Outcome outcome = run("info", 1, "TMPDIR=$PWD " + read_only);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"/proc/models", "STARPU_PERF_MODEL_DIR"}));
}

TEST_F(Launch, AFullDiskOrABrokenBusFileDoesNotStopLaterRuns) {
  const Outcome full = run("info", 1, "ulimit -f 1; TMPDIR=$PWD STARPU_PERF_MODEL_DIR=$PWD/models");
  EXPECT_EQ(full.status, 1);
  EXPECT_TRUE(mentions(full.err, {"starmeans: error: ", "can write neither"}));
  output_of("info");
  for (const std::string file : {"config", "bandwidth"}) {
    put("models/bus/node." + file, "");
    EXPECT_TRUE(mentions(output_of("info"), {"/models\n"}));
  }
}

TEST_F(Launch, CalibrateRefusesHalfAShapeOrAHugeOne) {
  EXPECT_TRUE(is_refused("calibrate --dim 8", {"--rows", "-k"}));
  EXPECT_TRUE(is_refused("calibrate --rows 3 --dim 8 -k 5", {"-k is 5", "3"}));
  EXPECT_TRUE(is_refused("calibrate --rows 1000000000 --dim 4096 -k 100000000", {"too many"}));
}

TEST_F(Launch, ATraceNamesTasksAndMarksIterations) {
  output_of(fit + "out", "STARPU_FXT_TRACE=1 STARPU_FXT_PREFIX=trace STARPU_FXT_SUFFIX=rank");
  if (!fs::exists("trace")) GTEST_SKIP() << "this StarPU was built without FxT";
  const std::string trace = contents("trace/rank_0");
  EXPECT_TRUE(trace.contains("kmeans_assign"));
  EXPECT_TRUE(trace.contains("iteration 2"));
}

}  // namespace
}  // namespace starmeans::test
