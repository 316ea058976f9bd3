# Builds the wheel and the sdist for a tag such as v0.1.0, tries the wheel, and publishes both.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git make python3
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Install nvcc, for the GPU kernels of ops
        run: |
          make "$PWD/.venv/bin/uv"
          .venv/bin/uv pip install --target build/cuda 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm,cublas]==13.0.*'
          ln -s lib build/cuda/nvidia/cu13/lib64
          echo "CUDACXX=$PWD/build/cuda/nvidia/cu13/bin/nvcc" >>"$GITHUB_ENV"
      - run: make wheel
      - run: .venv/bin/uv build --sdist --out-dir build/dist
      - name: Try the wheel outside the checkout
        run: |
          python3 -m venv /tmp/try
          /tmp/try/bin/pip install "$(ls build/dist/*.whl)[torch,onnx]"
          test -f /tmp/try/lib/infermeter/libcuda_kernels.so
          [ "$GITHUB_REF_TYPE" != tag ] || /tmp/try/bin/infermeter --version | grep -Fx "infermeter ${GITHUB_REF_NAME#v}"
          cd /tmp && try/bin/infermeter run timm:resnet18.a1_in1k --vary backend=torch,onnxruntime --require-agreement
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: |
            build/dist/*.whl
            build/dist/*.tar.gz

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
