#!/bin/bash
# Tries what users install, each in a new environment outside the checkout.
# Usage: check_install.sh PYTHON BUILD_FOLDER [wheel] [sdist] [git] [cmake]
# The default is wheel and cmake. The other two compile everything afresh, as they do for a user,
# and git installs the last commit.
set -euo pipefail
python=$1
build=$(realpath "$2")
shift 2
[ $# -gt 0 ] || set -- wheel cmake
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

install_and_run() (
  cd "$(mktemp -d -p "$work")"
  "$python" -m venv environment
  environment/bin/pip install --quiet "$1"
  environment/bin/pilum demo
  # It must load that environment's Arrow, not the one it was built against.
  environment/bin/python - <<'END'
import sys
import pilum
loaded = {line.split()[-1] for line in open("/proc/self/maps") if "libparquet" in line}
assert loaded and all(path.startswith(sys.prefix) for path in {pilum.__file__, *loaded}), loaded
# Its dependencies must bring Snowball.
assert len(pilum.write_dataset({"text": ["heated wings"]}, "texts").search(text="wing")) == 1
END
)

check_wheel() {
  echo "== The wheel runs in a new environment"
  # With the compiler, paths and flags of the main build, ccache supplies the objects that it made.
  CXX=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt") \
    "$python" -m pip wheel --quiet --no-build-isolation --no-deps \
    --config-settings "build-dir=$build-wheel" --wheel-dir "$work" .
  install_and_run "$work"/pilum-*.whl
}

check_sdist() {
  echo "== The sdist builds and runs in a new environment"
  install_and_run "$work"/pilum-*.tar.gz
}

check_git() {
  echo "== The repository builds and runs in a new environment"
  install_and_run "git+file://$root"
}

check_cmake() {
  echo "== Another project finds the CMake package"
  cmake --install "$build" --prefix "$work/prefix" >/dev/null
  cp -r examples/cpp "$work/consumer"
  cmake -S "$work/consumer" -B "$work/consumer/build" -G Ninja --log-level=WARNING \
    -DCMAKE_PREFIX_PATH="$work/prefix"
  cmake --build "$work/consumer/build"
  "$work/consumer/build/nearest" "$work/dataset"
}

echo "== The sdist holds every source file"
"$python" -c "import sys, scikit_build_core.build as b; b.build_sdist(sys.argv[1])" "$work"
tar -xzf "$work"/pilum-*.tar.gz -C "$work"
for path in CMakeLists.txt cmake include src python; do
  diff -r -x __pycache__ -x '*.so' "$path" "$work"/pilum-*/"$path"
done

for kind; do
  "check_$kind"
done
