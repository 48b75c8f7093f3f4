#!/bin/bash
# Runs the kernel tests for the instruction sets that an AVX2 machine lacks: AVX-512 through SIMDe,
# and NEON under qemu. Usage: test_kernels.sh BUILD_FOLDER [avx512] [neon]
# It needs Debian's libsimde-dev, g++-aarch64-linux-gnu, qemu-user and libgtest-dev.
set -euo pipefail
build=$1
shift
[ $# -gt 0 ] || set -- avx512 neon
googletest=${GOOGLETEST_SOURCE:-/usr/src/googletest/googletest}
launcher=$(command -v ccache || true)
mkdir -p "$build"

# compile COMPILER NAME FLAGS FILE...: makes NAME.o of the files, as one translation unit.
compile() {
  printf '#include "%s"\n' "${@:4}" >"$build/$2.cc"
  $launcher "$1" -std=c++20 -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off \
    -fno-math-errno -I. -Iinclude -Isrc -Itests/cpp $3 -c "$build/$2.cc" -o "$build/$2.o"
}

# run SET COMMAND...: fails unless the tests pass and some were of that set.
run() {
  "${@:2}" --gtest_list_tests | grep "/$1 " >/dev/null || { echo "No test ran on $1" >&2; exit 1; }
  "${@:2}" --gtest_brief=1
}

test_avx512() {
  local cxx=${CXX:-c++} native=() file
  for file in src/kernels/*.cc; do [[ $file == */avx512_* ]] || native+=("$file"); done
  # With FMA, SIMDe rounds as the real instructions do.
  compile "$cxx" avx512-emulated "-O1 -DPILUM_EMULATE_AVX512 -mavx2 -mfma -Wno-psabi" \
    src/kernels/avx512_*.cc
  compile "$cxx" avx512-others "-O1 -DPILUM_EMULATE_AVX512" "${native[@]}"
  compile "$cxx" avx512-tests -O0 tests/cpp/kernels/*.cc
  "$cxx" "$build"/avx512-*.o -lgtest_main -lgtest -pthread -o "$build/avx512"
  run avx512 "$build/avx512"
}

test_neon() {
  local cxx=aarch64-linux-gnu-g++ headers="-isystem $googletest/include -isystem $googletest"
  compile $cxx neon-kernels -O3 src/kernels/*.cc
  compile $cxx neon-tests "-O0 $headers" tests/cpp/kernels/*.cc src/gtest-all.cc src/gtest_main.cc
  $cxx "$build"/neon-*.o -pthread -o "$build/neon"
  # This processor has nothing beyond the first version of the architecture, but CRC32.
  run neon qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu "$build/neon"
}

for set; do
  echo "== $set"
  "test_$set"
done
