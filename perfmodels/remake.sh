#!/usr/bin/env bash
# Usage: remake.sh NAME [PROGRAM]
# Calibrates this machine from nothing, and puts its models and the program's report in NAME beside
# this script.
set -euo pipefail

if (($# < 1 || $# > 2)) || [[ ! $1 =~ ^[a-z0-9_-]+$ ]]; then
  echo "usage: $0 NAME [PROGRAM], where NAME has only a-z, 0-9, _ and -" >&2
  exit 2
fi
name=$1
program=${2:-starmeans}
target=$(dirname "$0")/$name
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Under a name that no shipped model has, so that none is mixed in.
export XDG_CACHE_HOME=$work STARPU_PERF_MODEL_DIR=$work/models STARPU_HOSTNAME=new.$name
"$program" calibrate | sed "s/^models of host .* after/calibrated in/" | tee "$work/report.txt"

rm -rf "$target/codelets"
mkdir -p "$target/codelets/45"
for model in "$work"/models/codelets/45/*."$STARPU_HOSTNAME"; do
  cp "$model" "$target/codelets/45/$(basename "$model" ".$STARPU_HOSTNAME").$name"
done
cp "$work/report.txt" "$target"
