#!/usr/bin/env bash
# Serves a tiny model with Triton on loopback. NVIDIA's package nvidia-pytriton holds the server.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

venv=$cache/triton/venv

install_server() { make_venv "$1" --no-deps nvidia-pytriton==0.7.0 'numpy<2'; }

[[ $* == install ]] || is_port "$*" || usage PORT
once "$venv" install_server
[[ $1 == install ]] && exit

ask() { "$venv/bin/python" -c "import sys, sysconfig; print($1)"; }
packages=$(ask 'sysconfig.get_path("platlib")')
server=$packages/pytriton/tritonserver
models=$cache/triton/run-$1
mkdir -p "$models/affine/1"
cp --update "$server/python_backend_stubs/$(ask 'sysconfig.get_python_version()')"/* "$server/backends/python"
cat "$here/triton_model.py" >"$models/affine/1/model.py"
cat >"$models/affine/config.pbtxt" <<CONFIG
backend: "python"
input { name: "x" data_type: TYPE_FP32 dims: [-1, -1] }
output { name: "y" data_type: TYPE_FP32 dims: [-1, -1] }
instance_group { kind: KIND_CPU }
CONFIG
PYTHONHOME=$(ask sys.base_prefix)
# The embedded Python takes its packages from the first python3 on PATH.
export PATH=$venv/bin:$PATH PYTHONHOME PYTHONPATH=$packages
export LD_LIBRARY_PATH=$packages/nvidia_pytriton.libs:$PYTHONHOME/lib
exec "$server/bin/tritonserver" --model-repository "$models" --backend-directory "$server/backends" \
    --http-address 127.0.0.1 --http-port "$1" --allow-grpc false --allow-metrics false \
    --exit-timeout-secs 1
