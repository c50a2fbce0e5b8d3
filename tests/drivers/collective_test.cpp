#include "tests/drivers/program.hpp"

namespace starmeans::test {
namespace {

using CollectiveCommand = InFolder;

TEST_F(CollectiveCommand, ChecksAndTimes) {
  const Outcome outcome =
      run("collective all-reduce --bytes 1M --hierarchy 2,2 --transport messages,shared --stripe 2 "
          "--pipeline 3 --repeats 1 --json",
          3);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.out, {R"("correct":true)", R"("seconds":)", R"("mpi_seconds":)",
                                     R"("stripe":2)", R"("bytes_per_level":[2097152,)"}));
}

TEST_F(CollectiveCommand, ExplainsWithoutALauncher) {
  // This command starts MPI all the same, and Open MPI leaks.
  const Outcome outcome =
      run("collective all --bytes 4K --explain", 1, "ASAN_OPTIONS=detect_leaks=0");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.out, {"reduce-scatter", "correct", "step 2", "level 1"}));
}

TEST_F(CollectiveCommand, ErrorsNameTheCause) {
  EXPECT_TRUE(is_refused("collective allreduce --bytes 1K", {"'allreduce'", "all-reduce"}));
  EXPECT_TRUE(is_refused("collective gather", {"--bytes"}));
  EXPECT_TRUE(is_refused("collective gather --bytes 1K --hierarchy 2,x", {"--hierarchy", "'x'"}));
  EXPECT_TRUE(is_refused("collective gather --bytes 1K --root 1", {"root"}));
  EXPECT_TRUE(is_refused("collective gather --bytes 1T", {"MPI"}));
}

}  // namespace
}  // namespace starmeans::test
