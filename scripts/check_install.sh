#!/bin/bash
# Tries what users install, outside the checkout: the wheel in a new environment, and the CMake
# package from another project. Usage: check_install.sh PYTHON BUILD_FOLDER
set -euo pipefail
python=$1
build=$(realpath "$2")
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH

echo "== The sdist holds every source file"
"$python" -c "import sys, scikit_build_core.build as b; b.build_sdist(sys.argv[1])" "$work"
tar -xzf "$work"/pilum-*.tar.gz -C "$work"
for path in CMakeLists.txt cmake include src python; do
  diff -r -x __pycache__ -x '*.so' "$path" "$work"/pilum-*/"$path"
done

echo "== The wheel runs in a new environment"
# With the compiler, paths and flags of the main build, ccache supplies the objects that it made.
CXX=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
export CXX
"$python" -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps \
  --config-settings "build-dir=$build-wheel" --wheel-dir "$work" .
cd "$work"
"$python" -m venv environment
environment/bin/pip install --quiet --disable-pip-version-check pilum-*.whl
environment/bin/pilum demo
# It must load that environment's Arrow, not the one it was built against.
environment/bin/python - <<'END'
import sys
import pilum
loaded = {line.split()[-1] for line in open("/proc/self/maps") if "libparquet" in line}
assert loaded and all(path.startswith(sys.prefix) for path in {pilum.__file__, *loaded}), loaded
END

echo "== Another project finds the CMake package"
cmake --install "$build" --prefix "$work/prefix" >/dev/null
cp -r "$root/examples/cpp" consumer
cmake -S consumer -B consumer/build -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build consumer/build
consumer/build/nearest "$work/dataset"
