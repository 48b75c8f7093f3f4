#!/bin/sh
# Installs a Debian package if its header is missing and we may: install_library.sh HEADER PACKAGE
if echo "#include <$1>" | "${CXX:-c++}" -x c++ -E - >/dev/null 2>&1; then
  exit 0
fi
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  echo "Installing $2"
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "$2" || echo "That failed; going on without."
fi
