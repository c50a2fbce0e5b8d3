#!/usr/bin/env bash
# Usage: bundle.sh DIR
# Copies the program, the tests and the benchmark into DIR, with the libraries that they need.
set -euo pipefail
shopt -s nullglob
source "$(dirname "$0")/common.sh"

(($# == 1)) || die "usage: ./dev bundle DIR"
bundle=$(realpath -m "$1")
[[ $bundle != "$build_dir" ]] || die "$1 is the build folder; name another"

# The other machine has its own C library, zlib, MPI, hwloc and CUDA, but perhaps an older GCC's.
provided='^(ld-linux.*|lib(c|m|dl|rt|pthread|z|mpi|hwloc|cu[a-zA-Z]+))\.so'

# Copies a binary into a folder of the bundle, and then the libraries that it lacks there.
declare -A gathered
gather() {
  local file=$1 copy=$bundle/$2/${1##*/} needed path
  strip --strip-unneeded -o "$copy" "$file"
  patchelf --set-rpath '$ORIGIN/../lib:/usr/local/cuda/lib64' "$copy"
  for needed in $(patchelf --print-needed "$file"); do
    [[ ! $needed =~ $provided && -z ${gathered[$needed]:-} ]] || continue
    gathered[$needed]=1
    path=$(ldd "$file" | sed -n "s|^\s*$needed => \(/.*\) (0x.*|\1|p")
    [[ -n $path ]] || die "$file needs $needed, which the loader does not find"
    gather "$path" lib
  done
}

"$root/scripts/packages.sh" build bundle
"$root/scripts/build.sh"

mkdir -p "$bundle"/{bin,lib,bench}
for file in "$build_dir"/bin/*; do gather "$file" bin; done
for file in "$build_dir"/lib/*.so; do gather "$file" lib; done

cp -rL "$build_dir/share" "$bundle"

cp "$root"/drivers/bench/*.py "$bundle/bench"
cat >"$bundle/bin/bench" <<'END'
#!/bin/sh
bundle=$(dirname "$(dirname "$(readlink -f "$0")")")
# Or NumPy would load the machine's own C++ library first, which may be older than ours.
export LD_LIBRARY_PATH=$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
PYTHONPATH=$bundle${PYTHONPATH:+:$PYTHONPATH} exec "${STARMEANS_PYTHON:-python3}" -m bench \
  --build-dir "$bundle" "$@"
END
chmod +x "$bundle/bin/bench"

say "$bundle holds $(du -sh "$bundle" | cut -f1)"
