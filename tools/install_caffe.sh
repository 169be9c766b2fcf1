#!/usr/bin/env bash
# Unpacks Debian 11's BVLC Caffe 1.0 (CPU, with pycaffe) into .caffe/, or into the folder given.
# It tries Debian's mirror and then its archive. DEBIAN_MIRROR names another to try first.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
prefix=${1:-$tools/../.caffe}
wrap() {
  "$tools/wrap_caffe.sh" "$prefix" usr/bin usr/bin/python3.9
  cp "$tools/wrap_caffe.sh" "$prefix/wrapped_by"
}
if [ -x "$prefix/bin/caffe" ]; then
  # An installation from an earlier release gets this one's wrappers.
  cmp -s "$tools/wrap_caffe.sh" "$prefix/wrapped_by" || wrap
  exit 0
fi

if [ "$(uname -sm)" != "Linux x86_64" ]; then
  echo "install_caffe.sh: this Caffe is built for x86-64 Linux only" >&2
  exit 1
fi
if ! command -v mmdebstrap >/dev/null; then
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "install_caffe.sh: run 'sudo apt-get install mmdebstrap debian-archive-keyring' first" >&2
    exit 1
  fi
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends mmdebstrap debian-archive-keyring >/dev/null
fi

echo "Unpacking Caffe 1.0 (630 MB) ..." >&2
mkdir -p "$prefix"
# Debian 11 is past its end of life. Its security suite, which mmdebstrap would add, has been
# emptied, and the main suite will leave the mirrors for the archive, whose indexes expire.
unpacked=
for mirror in ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} http://{deb,archive}.debian.org/debian; do
  rm -rf "$prefix/root"
  if mmdebstrap --quiet --variant=extract --include=caffe,python3-caffe,libopenblas0-pthread \
    --aptopt='Acquire::Check-Valid-Until "false"' bullseye "$prefix/root" "$mirror"; then
    unpacked=yes
    break
  fi
  echo "install_caffe.sh: could not get Debian 11's packages from $mirror" >&2
done
if [ -z "$unpacked" ]; then
  echo "install_caffe.sh: set DEBIAN_MIRROR to a mirror that still has Debian 11 (bullseye)" >&2
  exit 1
fi
rm -rf "${prefix:?}/root/dev"
wrap
