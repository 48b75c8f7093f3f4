#!/bin/sh
# Installs Debian's GoogleTest if there is none and we may. Otherwise CMake downloads its source.
if echo '#include <gtest/gtest_prod.h>' | "${CXX:-c++}" -x c++ -E - >/dev/null 2>&1; then
  exit 0
fi
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  echo "Installing libgtest-dev"
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends libgtest-dev || echo "That failed; going on without."
fi
