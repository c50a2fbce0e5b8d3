#include <csignal>
#include <cstdio>
#include <exception>
#include <optional>

#include "drivers/cli/commands.hpp"
#include "drivers/cli/ending.hpp"
#include "runtime/core/mpi_session.hpp"

namespace starmeans::cli {
namespace {

int print_reply(const Reply& reply) {
  const Ranks ranks;
  if (ranks.rank() == 0) {
    std::fputs(reply.text.c_str(), reply.status == 0 ? stdout : stderr);
    std::fflush(stdout);
  }
  return reply.status;
}

int run_job(const Run& run) {
  // A launcher kills all ranks once one has failed, so the message must come before the collective
  // shutdown. This session puts that off even if the runtime fails to start.
  const MpiSession session;
  std::optional<Runtime> runtime;
  std::jthread watchdog;
  try {
    const Ranks& ranks = runtime.emplace().ranks();
    ranks.together([&] {
      watchdog = start_watchdog(ranks);
      run(*runtime);
    });
    return 0;
  } catch (...) {
    return end_by_failure(std::current_exception());
  }
}

}  // namespace
}  // namespace starmeans::cli

int main(int argc, char** argv) {
  namespace cli = starmeans::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then a failed write, with a message.
  try {
    const cli::Command command = cli::parse_command({argv + 1, argv + argc});
    const auto* reply = std::get_if<cli::Reply>(&command);
    return reply != nullptr ? cli::print_reply(*reply) : cli::run_job(std::get<cli::Run>(command));
  } catch (...) {
    return cli::end_by_failure(std::current_exception());
  }
}
