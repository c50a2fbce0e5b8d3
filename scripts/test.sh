#!/usr/bin/env bash
# Usage: test.sh [CTEST_OPTION...]
set -euo pipefail
source "$(dirname "$0")/common.sh"

"$root/scripts/packages.sh" build data fuzz bundle cache network
# Configuring again finds a Clang that was only just installed.
"$root/scripts/build.sh" --log-level=WARNING
ctest --test-dir "$build_dir" --output-on-failure --no-tests=error "$@"
