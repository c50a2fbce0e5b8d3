#include "tests/drivers/program.hpp"

namespace starmeans::test {
namespace {

using Usage = InFolder;

TEST_F(Usage, HelpAndVersion) {
  const Outcome help = run("--help");
  EXPECT_EQ(help.status, 0);
  EXPECT_TRUE(mentions(help.out, {"starmeans fit", "--n-init", "--centroids", "--gpu-route"}));
  EXPECT_TRUE(mentions(run("fit --help").out, {"--inertia-tol", "--columns", "--prefetch"}));
  EXPECT_EQ(run("--version").out, "starmeans " STARMEANS_VERSION "\n");
}

TEST_F(Usage, OnlyTheFirstRankReplies) {
  EXPECT_EQ(run("--version", 3).out, "starmeans " STARMEANS_VERSION "\n");
  EXPECT_TRUE(is_refused("fit a.npy -k 2", {"--output"}, 3));
}

TEST_F(Usage, ErrorsNameTheFlag) {
  EXPECT_TRUE(is_refused("", {"missing", "fit", "predict"}));
  EXPECT_TRUE(is_refused("cluster", {"'cluster'"}));
  EXPECT_TRUE(is_refused("fit -k 2 -o out", {"INPUT"}));
  EXPECT_TRUE(is_refused("fit a.npy -o out", {"-k"}));
  EXPECT_TRUE(is_refused("predict a.npy -o out", {"--centroids"}));
  EXPECT_TRUE(is_refused("predict a.npy --centroids c.npy -o out --seed 1", {"--seed"}));
  for (const std::string k : {"0", "-3", "2.5", "9:2", "2:9:0", "2,", "1:100000"}) {
    EXPECT_TRUE(is_refused("fit a.npy -o out -k " + k, {"-k is"})) << k;
  }
  for (const std::string flag : {"--seed -1",
                                 "--n-init 0",
                                 "--n-init -1",
                                 "--max-iter -5",
                                 "--max-iter 4294967296",
                                 "--batch-rows -1",
                                 "--prefetch -1",
                                 "--tol -1",
                                 "--tol nan",
                                 "--inertia-tol x",
                                 "--gpu-memory -1G",
                                 "--gpu-memory 5X",
                                 "--host-memory 0",
                                 "--gpu-route fast",
                                 "--metric l1",
                                 "--init kmeans",
                                 "--dtype float32",
                                 "--dim 0",
                                 "--separator ab",
                                 "--weights ''",
                                 "--max 3"}) {
    EXPECT_TRUE(is_refused("fit a.npy -k 2 -o out " + flag, {flag.substr(0, flag.find(' '))}))
        << flag;
  }
  EXPECT_FALSE(std::filesystem::exists("out"));
}

}  // namespace
}  // namespace starmeans::test
