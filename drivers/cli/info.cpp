#include <fmt/format.h>

#include <cstdio>

#include "codelets/kmeans/assign.hpp"
#include "drivers/cli/commands.hpp"
#include "drivers/cli/flags.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/gpu_memory.hpp"
#include "runtime/core/inventory.hpp"
#include "runtime/core/models.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::cli {
namespace {

constexpr const char* introduction =
    R"(Prints what each rank sees: its workers, memory budgets, scheduler and performance models,
and whether MPI can send from GPU memory. Start it as you would start the job.

  [mpirun -np P] starmeans info
)";

std::string size_text(std::size_t bytes) {
  constexpr double mebibyte = 1 << 20;
  const double mebibytes = static_cast<double>(bytes) / mebibyte;
  return mebibytes < 1024 ? fmt::format("{:.0f} MiB", mebibytes)
                          : fmt::format("{:.1f} GiB", mebibytes / 1024);
}

/// As in "0-3,8".
std::string ranges_of(const CpuSet& cpus) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0; first < cpus.size(); ++first) {
    if (!cpus[first]) continue;
    std::size_t last = first;
    while (last + 1 < cpus.size() && cpus[last + 1]) ++last;
    ranges.push_back(last == first ? std::to_string(first) : fmt::format("{}-{}", first, last));
    first = last;
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

std::string calibration_of(const Runtime& runtime) {
  // Every calibration measures this operation, and it takes most of the time.
  const TimeModel model = models(runtime).own(kmeans::Assign::name);
  const std::size_t on_cores = model[cpu_worker].size();
  const std::size_t sizes = runtime.gpus() > 0 ? model[gpu_worker].size() : on_cores;
  if (sizes == 0) return "no; run starmeans calibrate";
  return fmt::format("yes{}; sizes timed for {}: {}", on_cores > 0 ? "" : ", for the GPU only",
                     kmeans::Assign::name, sizes);
}

std::string describe(const Runtime& runtime) {
  const Ranks& ranks = runtime.ranks();
  const Setup setup = setup_of(runtime);
  std::string text = fmt::format("rank {} of {}, on {}\n", ranks.rank(), ranks.size(), host_name());
  const auto line = [&](std::string_view key, std::string_view value) {
    text += fmt::format("  {:<16}{}\n", key, value);
  };
  line("workers", fmt::format("{} CPU, {} CUDA", runtime.cpu_workers(), runtime.gpus()));
  line("cores", fmt::format("{} (CPUs {}){}", setup.share.cores.size(), ranges_of(setup.share.cpus),
                            setup.share.crowded ? ", shared with other ranks" : ""));
  line("host memory", fmt::format("budget {}, NUMA nodes {}", size_text(host_budget(ranks)),
                                  fmt::join(setup.share.memory_nodes, ",")));
  for (int index = 0; index < runtime.gpus(); ++index) {
    const GpuSetup& gpu = setup.gpus[index];
    line(fmt::format("GPU {}", gpu.device),
         fmt::format("{}, budget {}{}", gpu.name, size_text(gpu_budget(runtime, index)),
                     gpu.ranks > 1 ? fmt::format(", shared by {} ranks", gpu.ranks) : ""));
  }
  line("scheduler", setup.scheduler);
  const auto& [folder, in_place_of] = setup.model_folder;
  line("model folder", in_place_of.empty() ? folder.string()
                                           : fmt::format("{}, since {} is not to be written",
                                                         folder.string(), in_place_of.string()));
  line("model host", model_host_name());
  line("calibrated", calibration_of(runtime));
  line("CUDA-aware MPI", setup.cuda_aware_mpi ? "yes" : "no");
  return text;
}

void info(Runtime& runtime) {
  std::string own;
  runtime.ranks().together([&] { own = describe(runtime); });
  const std::vector<char> all = runtime.ranks().join(std::span<const char>(own));
  if (runtime.ranks().rank() != 0) return;
  std::fwrite(all.data(), 1, all.size(), stdout);
  std::fflush(stdout);
}

Command parse(const Arguments& arguments) {
  const auto words = apply_flags(arguments, {});
  if (!words) return Reply{introduction};
  if (!words->empty()) {
    throw InputError(fmt::format("info takes no arguments, but got {}", io::shown(words->front())));
  }
  return info;
}

const Subcommand subcommand("info", "Show each rank's workers, memory and models", parse);

}  // namespace
}  // namespace starmeans::cli
