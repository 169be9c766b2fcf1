#!/usr/bin/env bash
# Usage: test_versions.sh PYTHON newest|lowest [PYTEST ARGUMENTS]
# Runs the tests on that Python, such as 3.13, with the newest or the lowest versions of the
# libraries that pyproject.toml allows. It needs micromamba, and about 7 GB while it runs.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${1:?give a Python version, such as 3.13} versions=${2:?give newest or lowest}
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

case $versions in
  newest) resolution=highest ;;
  lowest) resolution=lowest-direct ;;
  *) echo "test_versions.sh: give newest or lowest, not $versions" >&2 && exit 2 ;;
esac
micromamba create --quiet --yes --prefix "$scratch/env" --channel conda-forge "python=$python" pip
"$scratch/env/bin/python" -m pip install --quiet --root-user-action ignore uv
install=("$scratch/env/bin/uv" pip install --quiet --python "$scratch/env/bin/python")
"${install[@]}" --resolution "$resolution" --only-binary :all: --requirements pyproject.toml
"${install[@]}" . distributed hypothesis onnxruntime openpyxl playwright psutil pytest pytest-xdist
# The tests import the checkout. Its commands find Caffe through CAFFE_ROOT.
export PATH=$scratch/env/bin:$PATH CAFFE_ROOT=${CAFFE_ROOT:-$PWD/.caffe}
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pytest -q --numprocesses=auto --maxprocesses=4 \
  --dist=loadfile --ignore tests/product/test_install.py "$@"
