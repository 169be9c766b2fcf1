#!/usr/bin/env bash
# Makes .venv/ with vtl and its test tools and, where the system allows, real Caffe in .caffe/.
# It returns at once when both are up to date.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! cmp -s pyproject.toml .venv/pyproject.toml; then
  python=${PYTHON:-python3}
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "setup.sh: needs Python 3.11 or later; set PYTHON to one" >&2
    exit 1
  fi
  echo "Installing vtl-caffe into .venv/ ..." >&2
  [ -x .venv/bin/pip ] || "$python" -m venv .venv
  # Debian 12's pip rejects the spelling of some names in PyTorch's index.
  .venv/bin/pip install --quiet 'pip>=23.2' >&2
  .venv/bin/pip install --quiet --constraint tools/constraints.txt --editable '.[dev]' >&2
  cp pyproject.toml .venv/pyproject.toml
fi

if [ -z "${CAFFE_ROOT:-}" ] && ! tools/install_caffe.sh; then
  [ -z "${CI:-}${VTL_REQUIRE_CAFFE:-}" ] || exit 1
  echo "setup.sh: going on without Caffe; the torch engine takes its place" >&2
fi
