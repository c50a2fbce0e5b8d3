#!/usr/bin/env bash
# Usage: bench.sh [collectives | gemm | cpd | tuning | interfaces] [OPTION...]
# Builds the benchmark, installs the peers that this machine can run, and passes the options on.
set -euo pipefail
source "$(dirname "$0")/common.sh"

install() { "$root/scripts/venv.sh" bench "$root/drivers/bench/requirements/$1.txt"; }

# A peer that does not install is reported as missing in the table.
install_peers() { install "$1" >/dev/null || say "going on without the $1"; }

module=bench targets=(starmeans_cli starmeans_bench)
case ${1:-} in
  gemm)
    "$root/scripts/build.sh" gemm_bench >&2
    exec "$build_dir/bin/gemm_bench" "${@:2}"
    ;;
  collectives | cpd | tuning) module=bench.$1 && shift ;;
  interfaces) module=bench.$1 targets=(starmeans_cli library_fit) && shift ;;
esac

python=${STARMEANS_PYTHON:-}
if [[ -z $python ]]; then
  python=$(install base)/python
  if [[ $module == bench.interfaces ]]; then
    pip_build "$python" install "$root" >&2
  elif [[ $module == bench && " $* " != *" --help "* && " $* " != *" -h "* ]]; then
    if nvidia-smi --list-gpus &>/dev/null; then install_peers gpu-peers; fi
    if [[ " $* " != *" --no-peers "* ]]; then install_peers cpu-peers; fi
  fi
fi

"$root/scripts/build.sh" "${targets[@]}" >&2
PYTHONPATH=$root/drivers${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m "$module" \
  --build-dir "$build_dir" "$@"
