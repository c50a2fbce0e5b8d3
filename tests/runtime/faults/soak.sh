#!/usr/bin/env bash
# Usage: soak.sh FAULT_TESTS [CASES]
# Runs CASES random fits (default 16) on each of 1 to 5 ranks under each of five schedulers. Each is
# compared with the reference or another layout, and with a resumed fit. A hang counts as a failure.
set -uo pipefail
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export STARMEANS_SOAK_CASES=${2:-16} STARMEANS_SOAK_SEED=${STARMEANS_SOAK_SEED:-1000}

status=0
for ranks in 1 2 3 4 5; do
  for scheduler in lws eager dmda dmdar dmdas; do
    if log=$(STARPU_SCHED=$scheduler timeout $((60 + 5 * STARMEANS_SOAK_CASES)) \
      mpirun --oversubscribe -np $ranks "$1" --gtest_filter='Soak.*' 2>&1); then
      echo "passed: $STARMEANS_SOAK_CASES cases, $ranks ranks, $scheduler"
    else
      printf '%s\nFAILED: %s ranks, %s\n' "$log" $ranks $scheduler
      status=1
    fi
    ((STARMEANS_SOAK_SEED += STARMEANS_SOAK_CASES))
  done
done
exit $status
