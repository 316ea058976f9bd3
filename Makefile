# Each target installs what it needs: system packages, then Python packages into .venv.
PYTHON ?= python3
JOBS ?= $(shell nproc)
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
RUNTIME := $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),gpu,cpu)
# The system's certificates, so that a proxy which pip trusts is trusted too.
INSTALL := UV_NATIVE_TLS=1 $(BIN)/uv pip install --quiet --python $(BIN)/python
INSTRUMENTED = -G Ninja --log-level=WARNING -DINFERMETER_CUDA=OFF -DCMAKE_CXX_COMPILER=clang++-16
CLANG_PACKAGES := clang-16 libclang-rt-16-dev libomp-16-dev
TEST_PACKAGES := nginx-light openssl openmpi-bin chromium libbenchmark-tools
SIDE_BY_SIDE = $(MAKE) -j3 --output-sync --no-print-directory
GPU_KERNELS = ON
# Without cached bytecode, every worker would take seconds longer to import PyTorch.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build wheel local-wheel demo test test-all built pytest unit sanitize sanitized-commands fuzz lint \
	format bench bench-all bench-gpu bench-gpu-all configure clean

build: configure
	cmake --build build -j $(JOBS) --target infermeter
	cmake --install build --prefix $(VENV) --strip >/dev/null
	echo $(VENV)/lib/infermeter/python >$$(echo $(VENV)/lib/python3*/site-packages)/infermeter.pth

wheel: $(BIN)/uv
	scripts/build_wheel.sh $(BIN) $(JOBS)

# This wheel needs the system's own C library. It reuses `build`, so nothing is compiled twice.
local-wheel: build
	rm -rf build/dist
	$(BIN)/uv build --quiet --wheel --no-build-isolation --python $(BIN)/python --out-dir build/dist \
		-C build-dir=build

# A machine without a GPU is spared the GPU's kernels until the next `make build`.
demo: GPU_KERNELS = $(if $(filter gpu,$(RUNTIME)),ON,OFF)
demo: build
	$(BIN)/infermeter run timm:resnet18.a1_in1k --vary backend=torch,onnxruntime

WHEEL = local-wheel
test: PYTEST_FLAGS ?= -m "not slow"
test-all: WHEEL = build wheel
test test-all: $(BIN)/uv
	scripts/install_system_packages.sh $(TEST_PACKAGES) $(CLANG_PACKAGES)
	$(SIDE_BY_SIDE) built idle-sanitize WHEEL='$(WHEEL)'
	$(SIDE_BY_SIDE) pytest idle-lint sanitized-commands PYTEST_FLAGS='$(PYTEST_FLAGS)'

# Installing, linking and tests that wait leave cores idle for minutes, which these checks take.
idle-%:
	nice -n 19 $(MAKE) $*

# These go one by one, since they share a build folder.
built: $(VENV)/.checkers
	$(MAKE) $(WHEEL)
	$(MAKE) unit

pytest:
	$(BIN)/pytest -q -n $(JOBS) $(PYTEST_FLAGS)

unit: configure
	cmake --build build -j $(JOBS) --target unit_tests
	ctest --test-dir build --output-on-failure

SANITIZE ?= address,undefined
sanitize:
	scripts/install_system_packages.sh $(CLANG_PACKAGES)
	cmake -S . -B build/sanitize $(INSTRUMENTED) $(CMAKE_FLAGS) -DINFERMETER_TESTS=ON -DINFERMETER_SANITIZE=$(SANITIZE)
	cmake --build build/sanitize -j $(JOBS) --target unit_tests infermeter $(if $(findstring address,$(SANITIZE)),fuzzer)
	ctest --test-dir build/sanitize --output-on-failure
	$(if $(findstring address,$(SANITIZE)),scripts/fuzz.sh build/sanitize/tests/fuzz/fuzzer 0)

sanitized-commands:
	INFERMETER=$(CURDIR)/build/sanitize/bin/infermeter $(BIN)/pytest -q -p no:cacheprovider -m sanitized

FUZZ_SECONDS ?= 20
fuzz:
	scripts/install_system_packages.sh $(CLANG_PACKAGES)
	cmake -S . -B build/fuzz $(INSTRUMENTED) $(CMAKE_FLAGS) -DINFERMETER_FUZZ=ON
	cmake --build build/fuzz -j $(JOBS) --target fuzzer
	scripts/fuzz.sh build/fuzz/tests/fuzz/fuzzer $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint: configure $(VENV)/.checkers
	$(BIN)/ruff format --check --quiet
	$(BIN)/ruff check --quiet
	$(BIN)/mypy
	$(BIN)/python scripts/check_layers.py
	$(BIN)/python scripts/lint_cpp.py

format: $(VENV)/.checkers
	$(BIN)/ruff format --quiet
	$(BIN)/python scripts/lint_cpp.py --format

bench bench-all bench-gpu bench-gpu-all: export PYTHONPATH := tests/models
bench: build $(VENV)/aiperf
	scripts/install_system_packages.sh nginx-light wrk time
	$(INSTALL) --group runtimes --group peers
	$(BIN)/python bench/peers.py cpu

bench-all: bench $(VENV)/.checkers
	cmake --build build -j $(JOBS) --target loop_overhead
	$(BIN)/python bench/overhead.py
	$(BIN)/python bench/ops.py --device cpu --dims 2048
	$(BIN)/python bench/verdicts.py one-percent
	$(BIN)/python bench/verdicts.py same --runs 40
	$(BIN)/python bench/verdicts.py same --runs 40 --busy
	$(BIN)/python bench/verdicts.py torch-same --within 18
	$(BIN)/python bench/verdicts.py torch-planted --runs 3
	$(BIN)/python bench/verdicts.py torch-planted --runs 1 --no-fork --repeats 20
	$(BIN)/python bench/verdicts.py demo --runs 3
	$(BIN)/python bench/verdicts.py demo --runs 6 --busy
	$(BIN)/python bench/verdicts.py spiky --runs 5
	$(BIN)/python bench/gallery.py
	$(BIN)/python bench/agreement.py
	$(BIN)/python bench/tune.py
	scripts/install_system_packages.sh libbenchmark-dev
	$(BIN)/python bench/own_code.py
	$(BIN)/python bench/gates.py
	$(BIN)/python bench/load_verdicts.py
	$(BIN)/python bench/server_truth.py
	$(BIN)/python bench/workloads.py
	$(BIN)/python bench/large_workloads.py
	cd build && PYTHONPATH=../tests/models $(BIN)/python ../bench/capacity.py
	$(BIN)/python bench/ranks.py ops
	$(BIN)/python bench/ranks.py load
	$(BIN)/python bench/report_speed.py

bench-gpu: build
	$(INSTALL) --group runtimes --group gpu-peers
	$(BIN)/python bench/peers.py cuda

bench-gpu-all: bench-gpu
	$(BIN)/python bench/gpu_models.py
	$(BIN)/python bench/launch_bound.py
	$(BIN)/python bench/ops.py --device cuda --repeats 1 --max-time 0.1s
	$(BIN)/python bench/kernel_truth.py
	$(BIN)/python bench/own_code.py softmax spin
	$(BIN)/python bench/energy.py
	$(BIN)/python bench/gallery.py --device cuda
	$(BIN)/python bench/verdicts.py torch-same --runs 6 --within 25
	$(BIN)/python bench/verdicts.py graph --runs 3 --within 25

# Its requirements are many, so it has an environment of its own.
$(VENV)/aiperf: | $(BIN)/uv
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	UV_NATIVE_TLS=1 $(BIN)/uv pip install --quiet --python $@/bin/python aiperf

configure: $(VENV)/.runtimes
	scripts/install_system_packages.sh
	cmake -S . -B build -G Ninja --log-level=WARNING -U 'SKBUILD*' -DINFERMETER_TESTS=ON \
		-DINFERMETER_PYTHON_ENV=$(VENV) -DINFERMETER_GPU_KERNELS=$(GPU_KERNELS) $(CMAKE_FLAGS)

$(BIN)/uv:
	scripts/install_system_packages.sh
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.runtimes: pyproject.toml $(BIN)/uv
	$(INSTALL) --group runtimes --group $(RUNTIME) --group build
	touch $@

$(VENV)/.checkers: $(VENV)/.runtimes
	scripts/install_system_packages.sh $(TEST_PACKAGES)
	$(INSTALL) --group runtimes --group check
	touch $@

clean:
	rm -rf build $(VENV)
