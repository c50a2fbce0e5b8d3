#!/usr/bin/env bash
# Usage: library.sh BUILD_DIR
# Installs and packages a build, moves both, and uses them as someone without a checkout would.
set -euo pipefail
source "$(dirname "$0")/../../scripts/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME=$work/cache OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
unset LD_LIBRARY_PATH PKG_CONFIG_PATH STARPU_PERF_MODEL_DIR

expect_self_contained() {
  local prefix=$1 binary
  for binary in "$prefix"/bin/* "$prefix/lib/libstarmeans.so"; do
    ldd "$binary" >libraries
    grep -F "$prefix/" libraries | grep -q libstarpu- || die "$binary takes StarPU from elsewhere"
  done
  readelf --dynamic "$prefix"/bin/* "$prefix"/lib/*.so "$prefix"/lib/starmeans/* |
    grep PATH | cat - "$prefix"/lib/cmake/starmeans/* >paths
  ! grep -F -e "$root" -e "$cache_dir" -e "$work" paths || die "$prefix names a folder of this machine"
}

say "the installed library"
cmake --install "$1" --prefix "$work/installed" >/dev/null
prefix="$work/moved here"
mv installed "$prefix"
expect_self_contained "$prefix"
cat "$prefix"/include/starmeans/*.hpp | g++ -std=c++20 -E -P -x c++ -w -I"$prefix/include" \
  -DOMPI_SKIP_MPICXX $(mpicc --showme:compile) - >headers
! grep -E 'starpu|cuda[A-Z]|CUstream|cublas' headers || die "the headers name StarPU or CUDA"

cp -r "$root/examples/blobs" example
cmake -S example -B example/build -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build example/build
mpirun --oversubscribe -np 2 example/build/blobs
compgen -G "cache/.starpu/sampling/codelets/*/kmeans_assign.*" >/dev/null ||
  die "the library did not find its models"

say "the package"
cpack --config "$1/CPackConfig.cmake" -B package >/dev/null
mkdir unpacked
tar -xf package/starmeans-*.tar.gz -C unpacked --strip-components=1
expect_self_contained "$work/unpacked"
unpacked/bin/starmeans-measure-bus
printf '%s\n' 0 2 10 12 >rows.csv
unpacked/bin/starmeans fit rows.csv -k 2 -o result
grep -q '"inertia": 4.0' result/report.json || die "the packaged program's inertia is not 4"
