#!/usr/bin/env bash
# Usage: wrap_caffe.sh PREFIX TOOLS PYTHON
# Writes PREFIX/bin/: Caffe's programs and its Python, each run through the loader and the
# libraries of the system unpacked in PREFIX/root. TOOLS and PYTHON are relative to that root.
set -euo pipefail
prefix=$1 programs=$2 python=$3
loader=$(cd "$prefix/root" && echo lib/x86_64-linux-gnu/ld-2.*.so)
mkdir -p "$prefix/bin"

# An absolute link would lead out of the prefix, to the host's files.
find "$prefix/root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
  ln -sfn "$(realpath -ms --relative-to="${link%/*}" "$prefix/root$(readlink "$link")")" "$link"
done

wrap() {
  {
    cat <<'SCRIPT'
#!/bin/sh
root=$(dirname "$(readlink -f "$0")")/../root
libraries=
for folder in usr/lib/x86_64-linux-gnu/openblas-pthread usr/lib/x86_64-linux-gnu \
  lib/x86_64-linux-gnu usr/lib usr/lib/atlas-base usr/lib/atlas-base/atlas \
  usr/lib/x86_64-linux-gnu/mesa opt/caffe/build/lib usr/local/lib \
  usr/local/cuda-8.0/targets/x86_64-linux/lib; do
  [ ! -d "$root/$folder" ] || libraries=$libraries$root/$folder:
done
# This OpenBLAS falls back to its slowest kernel on processors newer than itself.
if [ -z "$OPENBLAS_CORETYPE" ]; then
  if grep -qw avx512vl /proc/cpuinfo; then export OPENBLAS_CORETYPE=SkylakeX
  elif grep -qw avx2 /proc/cpuinfo; then export OPENBLAS_CORETYPE=Haswell; fi
fi
# The user's own path stays, for Python layers. It comes last: its NumPy is another Python's.
own=$root/opt/caffe/python
[ -d "$own" ] || own=$root/usr/lib/python3/dist-packages
export PYTHONPATH="$own${PYTHONPATH:+:$PYTHONPATH}"
export PYTHONHOME="$root/usr" PYTHONNOUSERSITE=1
# The host's folders come last, for the GPU driver alone.
libraries=$libraries/usr/local/nvidia/lib64:/usr/lib/x86_64-linux-gnu
SCRIPT
    echo "exec \"\$root/$loader\" --library-path \"\$libraries\" \"\$root/$2\" \"\$@\""
  } >"$prefix/bin/$1.new"
  chmod +x "$prefix/bin/$1.new"
  mv "$prefix/bin/$1.new" "$prefix/bin/$1"
}

wrap python "$python"
# This proves that pycaffe loads, and compiles it while the prefix can still be written to.
env -u PYTHONDONTWRITEBYTECODE "$prefix/bin/python" -c 'import caffe'
# caffe comes last: its presence marks a finished installation.
for program in convert_imageset compute_image_mean extract_features upgrade_net_proto_text \
  upgrade_net_proto_binary upgrade_solver_proto_text caffe; do
  wrap "$program" "$programs/$program"
done
