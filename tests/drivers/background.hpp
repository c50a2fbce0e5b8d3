#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "tests/drivers/program.hpp"

namespace starmeans::test {

/// A shell command that runs in the background, and does not outlive this.
class Background {
 public:
  explicit Background(const std::string& command);
  ~Background();
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  /// Whether the condition came to hold before the command ended.
  [[nodiscard]] bool reaches(const std::function<bool()>& condition);
  [[nodiscard]] bool reaches_file(const std::string& path);
  /// Whether the rows have been read.
  [[nodiscard]] bool reaches_fit();

  void send(int signal) const;
  /// For a job that `on_ranks` started.
  static void send_to_rank(int rank, int signal);

  /// A command that a signal killed has the status -1.
  Outcome wait();

 private:
  pid_t process_ = 0;
  int status_ = 0;
};

/// The path of a program that lies beside the tests, and a space.
std::string program(const std::string& name = "starmeans");

/// What stands before a program to run it on several ranks. Each first runs the shell code `setup`,
/// in which $rank is its number and "$@" the command.
std::string on_ranks(int ranks, const std::string& setup = "");

/// Whether it has this status, and one message from the program, which mentions all of `words`.
testing::AssertionResult ended_with(const Outcome& outcome, int status, Words words);

/// Seeded points without clusters, on which a fit takes hundreds of iterations.
std::vector<float> noise(std::size_t rows, std::size_t columns);

}  // namespace starmeans::test
