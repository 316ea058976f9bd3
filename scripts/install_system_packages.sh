#!/usr/bin/env bash
# Installs the missing build tools and libraries on Debian and Ubuntu. Elsewhere, CMake fetches the
# libraries that it does not find. Arguments name more packages.
set -euo pipefail
command -v apt-get >/dev/null || exit 0

installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

# Adds Boost.URL, which brings Boost's headers with it. It came with 1.81, which Debian 12 carries
# beside its default. A Boost that is installed is never replaced: if it is older, CMake fetches one.
find_boost_url() {
  local version package
  version=$(sed -n 's/^#define BOOST_LIB_VERSION "\(.*\)_\(.*\)"/\1.\2/p' /usr/include/boost/version.hpp 2>/dev/null || true)
  ! installed "libboost-url$version-dev" || return 0
  package=$(apt-cache search --names-only "^libboost-url${version:-[0-9.]*}-dev$" | cut -d' ' -f1 | LC_ALL=C sort | sed -n 1p)
  [ -z "$package" ] || missing+=("$package")
}

missing=()
for package in g++ cmake ninja-build python3-venv python3-dev libcli11-dev libfmt-dev \
  nlohmann-json3-dev libssl-dev libutf8proc-dev libprotozero-dev libgmock-dev librapidcheck-dev \
  libhwy-dev libopenblas0-pthread libsimdjson-dev libtomlplusplus-dev libuchardet-dev \
  libstb-dev zlib1g-dev "$@"; do
  installed "$package" || missing+=("$package")
done
find_boost_url
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing ${missing[*]}"
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
find_boost_url
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
