// The program's main and watchdog around a job in which some ranks fail while rank 0 is busy.

#include <chrono>
#include <fstream>
#include <new>
#include <stdexcept>
#include <thread>

#include "drivers/cli/commands.hpp"
#include "runtime/core/task.hpp"

namespace starmeans::cli {

Command parse_command(const Arguments& arguments) {
  return [fault = arguments.at(0)](Runtime& runtime) {
    const Awake awake(runtime);
    const int rank = runtime.ranks().rank();
    if (fault == "memory" && rank > 0) throw std::bad_alloc();
    if (fault == "task" && rank == 1) {
      Task(Place::cores()).call([] { throw std::runtime_error("a task threw"); }).submit();
    }
    std::this_thread::sleep_for(std::chrono::seconds(8));
    std::ofstream("woke");
  };
}

}  // namespace starmeans::cli
