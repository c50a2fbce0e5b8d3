// Starts and stops StarPU, which calibrates the bus if it must. See runtime/core/bus.hpp.

#include <cstdlib>

#include "runtime/core/starpu_api.hpp"

int main() {
  setenv("STARPU_SILENT", "1", 0);
  starpu_conf conf;
  starpu_conf_init(&conf);
  // The calibration covers every GPU, whether or not it gets a worker.
  conf.precedence_over_environment_variables = 1;
  conf.ncpus = 1;
  conf.ncuda = conf.nopencl = conf.reserve_ncpus = 0;
  if (starpu_init(&conf) != 0) return 1;
  starpu_shutdown();
  return 0;
}
