#!/usr/bin/env bash
# Leaves in build/dist a manylinux wheel, which needs only glibc 2.17 of the machine that runs it.
# The compiler comes from conda-forge, and each library is built from the distribution's source
# package and linked in. Usage: build_wheel.sh FOLDER_OF_UV JOBS
set -euo pipefail
cd "$(dirname "$0")/.."
uv=$1/uv jobs=$2 work=$PWD/build/manylinux
tools=$work/tools sources=$work/sources
for program in micromamba apt-get; do
  command -v $program >/dev/null || { echo "make wheel needs $program; see make local-wheel" >&2; exit 2; }
done
scripts/install_system_packages.sh
export UV_NATIVE_TLS=1 CC=$tools/bin/x86_64-conda-linux-gnu-gcc CXX=$tools/bin/x86_64-conda-linux-gnu-g++
export CUDAHOSTCXX=$CXX CMAKE_BUILD_PARALLEL_LEVEL=$jobs

[ -x "$CXX" ] || micromamba create --yes --quiet --prefix "$tools" --override-channels \
  --channel conda-forge gxx_linux-64=12 sysroot_linux-64=2.17 libboost-headers=1.82 zlib

# Each name is CMake's for a library, and its value the source package.
declare -A packages=([FMT]=fmtlib [JSON]=nlohmann-json3 [CLI11]=cli11 [UTF8PROC]=utf8proc
  [UCHARDET]=uchardet [SIMDJSON]=simdjson [HIGHWAY]=highway)
if [ ! -d "$sources" ]; then
  # apt gets lists of its own, so that the system's stay as they are and root is not needed.
  rm -rf "$sources.partial" && mkdir -p "$sources.partial/lists/partial" && pushd "$sources.partial" >/dev/null
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' |
    sort -u >sources.list
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  for package in openssl "${packages[@]}"; do
    "${apt[@]}" source --only-source --tar-only "$package" >/dev/null
    mkdir "$package" && tar -xf "$package"_*.orig.tar.?z -C "$package" --strip-components=1
  done
  popd >/dev/null && mv "$sources.partial" "$sources"
fi

if [ ! -f "$work/openssl/lib/libssl.a" ]; then
  pushd "$sources/openssl" >/dev/null
  ./Configure linux-x86_64 no-shared no-module no-engine no-tests no-legacy -fPIC \
    --prefix="$work/openssl" --libdir=lib --openssldir=/etc/ssl >/dev/null
  make -s -j "$jobs" install_dev >/dev/null
  popd >/dev/null
fi

# These have only headers. /usr/include as a whole would bring the system's C library with it.
mkdir -p "$work/headers" && ln -sfn /usr/include/{protozero,toml++,stb} "$work/headers"

# In this release of Boost, one header holds all the source of Boost.URL.
mkdir -p "$work/boost/libs/url/src" && ln -sfn "$tools/include/boost" "$work/boost/boost"
echo '#include <boost/url/src.hpp>' >"$work/boost/libs/url/src/all.cpp"

# OpenMP's runtime cannot be linked into a shared library, so the wheel carries it, and the licences.
mkdir -p "$work/bundle/licenses" && cp -L "$tools/lib/libgomp.so.1" "$work/bundle"
for package in libfmt-dev nlohmann-json3-dev libcli11-dev libutf8proc-dev libuchardet-dev libhwy-dev \
  libsimdjson-dev libprotozero-dev libtomlplusplus-dev libstb-dev libssl-dev zlib1g-dev libgomp1; do
  cp -L "/usr/share/doc/$package/copyright" "$work/bundle/licenses/$package"
done
# The compiler would have every library look for others in its own folder.
sed -i 's/%{!static:-rpath [^}]*}//' "$tools"/lib/gcc/*/*/specs

defines=("CMAKE_IGNORE_PREFIX_PATH=/;/usr;/usr/local" "OPENSSL_ROOT_DIR=$work/openssl"
  OPENSSL_USE_STATIC_LIBS=ON "ZLIB_LIBRARY=$tools/lib/libz.a" "ZLIB_INCLUDE_DIR=$tools/include"
  "FETCHCONTENT_SOURCE_DIR_BOOST=$work/boost" "INFERMETER_BUNDLE=$work/bundle"
  "CMAKE_INCLUDE_PATH=$work/headers")
for name in "${!packages[@]}"; do
  defines+=("FETCHCONTENT_SOURCE_DIR_$name=$sources/${packages[$name]}")
done
rm -rf "$work/dist" build/dist
LDFLAGS="-static-libstdc++ -static-libgcc" "$uv" build --wheel --out-dir "$work/dist" \
  -C "build-dir=$work/build" "${defines[@]/#/-Ccmake.define.}"
"$uv" tool run --quiet --with patchelf auditwheel repair --plat manylinux_2_17_x86_64 \
  --wheel-dir build/dist "$work"/dist/*.whl
