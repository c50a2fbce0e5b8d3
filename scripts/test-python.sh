#!/usr/bin/env bash
# Usage: test-python.sh [PYTEST_OPTION...]
# Installs the Python package into clean environments outside the checkout, and tests it there.
set -euo pipefail
source "$(dirname "$0")/common.sh"

"$root/scripts/packages.sh" python cache git
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONDONTWRITEBYTECODE PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

say "a wheel, and the tests"
python3 -m venv from-wheel
pip_build from-wheel/bin/python wheel --no-deps --wheel-dir . "$root"
# Another release of scikit-learn has other tests.
from-wheel/bin/pip install --quiet --no-compile "$(echo starmeans-*.whl)[test]" scikit-learn==1.9.1
from-wheel/bin/python -m pytest -p no:cacheprovider "$root/tests/python" "$@"

say "pip install git+file://"
# A repository of the tree as it is now, committed or not.
git init --quiet repository
git=(git --git-dir="$work/repository/.git" -C "$root" -c user.name=test -c user.email=test@invalid)
"${git[@]}" --work-tree=. add --all
"${git[@]}" --work-tree=. commit --quiet --message=test
python3 -m venv from-git
pip_build from-git/bin/python install --no-compile --no-deps "git+file://$work/repository" numpy
from-git/bin/starmeans info
from-git/bin/python -c 'import starmeans; assert starmeans.gemm([[1, 2]], [[3], [4]]) == 11'
