#include <csignal>
#include <cstdio>
#include <exception>

#include "drivers/cli/commands.hpp"
#include "runtime/core/error.hpp"

namespace starmeans::cli {
namespace {

void print_error(const std::exception& error) {
  std::fprintf(stderr, "starmeans: error: %s\n", error.what());
}

int print_reply(const Reply& reply) {
  const Ranks ranks;
  if (ranks.rank() == 0) {
    std::fputs(reply.text.c_str(), reply.status == 0 ? stdout : stderr);
    std::fflush(stdout);
  }
  return reply.status;
}

int run_job(const Run& run) {
  Runtime runtime;
  const Ranks& ranks = runtime.ranks();
  try {
    run(runtime);
    return 0;
  } catch (const Error& error) {
    // Before the runtime's collective shutdown: a launcher kills all ranks once one has failed.
    if (ranks.rank() == 0) print_error(error);
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  } catch (const std::exception& error) {
    print_error(error);
    if (ranks.size() > 1) ranks.abort(1);
    return 1;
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
  } catch (const std::exception& error) {
    cli::print_error(error);
    return 1;
  }
}
