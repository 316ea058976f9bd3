#!/usr/bin/env bash
# Installs the missing build tools and libraries on Debian and Ubuntu. Elsewhere, CMake fetches the
# libraries that it does not find. Arguments name more packages.
set -euo pipefail
command -v apt-get >/dev/null || exit 0

installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

missing=()
for package in g++ cmake ninja-build python3-venv python3-dev libcli11-dev libfmt-dev \
  nlohmann-json3-dev libssl-dev libutf8proc-dev libprotozero-dev libgmock-dev librapidcheck-dev \
  libhwy-dev libopenblas0-pthread libsimdjson-dev libtomlplusplus-dev libuchardet-dev \
  zlib1g-dev "$@"; do
  installed "$package" || missing+=("$package")
done
compgen -G '/usr/lib/*/libboost_url.so' >/dev/null || missing+=(libboost-url-dev)
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing ${missing[*]}"
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
# Boost.URL came with Boost 1.81, which may not be the default Boost, as on Debian 12, or may be absent.
boost_url=$(apt-cache search --names-only '^libboost-url[0-9.]*-dev$' | cut -d' ' -f1 | LC_ALL=C sort | sed -n 1p)
read -ra missing <<<"${missing[*]/libboost-url-dev/$boost_url}"
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
