# Short commands over the CMake presets. Each first installs the system packages that it lacks.

DEVICE ?= cpu
PRESET ?= $(if $(filter cuda%,$(DEVICE)),gpu,release)
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
# The cards that the GPU bundle has machine code for. Newer ones compile its PTX when they first run it.
BUNDLE_ARCHITECTURES ?= 75-real;80-real;90
# The folder of the four IDX files that `make lenet` reads.
FASHION_MNIST ?= /usr/share/datasets/fashion-mnist
# How long `make fuzz` gives each parser.
FUZZ_SECONDS ?= 600
BUILD_DIR := build/$(PRESET)
BUILD := cmake --build --preset $(PRESET) --parallel $(JOBS)
# Whether to build the jar and the Python package. A JVM or an interpreter can't load a library with sanitizers.
SANITIZER_GROUP := $(if $(filter asan tsan,$(PRESET)),sanitizers)
BINDINGS ?= $(if $(SANITIZER_GROUP),OFF,ON)
NO_BINDINGS := -DNDOPS_BUILD_JAVA=OFF -DNDOPS_BUILD_PYTHON=OFF
ifeq ($(BINDINGS),ON)
BINDING_GROUPS := java python
BINDING_FLAGS := -DNDOPS_BUILD_JAVA=ON -DNDOPS_BUILD_PYTHON=ON -DPython_EXECUTABLE="$$(tools/python_env.sh)"
else
BINDING_FLAGS := $(NO_BINDINGS)
endif

.PHONY: help demo lenet build test test-malformed test-faults test-huge test-threads fuzz models jar package test-install bench bench-kernels bench-scaling bench-bindings bench-csv bench-tables docs gpu-bundle lint format clean
# The targets share one build folder.
.NOTPARALLEL:

help:
	@echo "make demo     train a small network on handwritten digits, save it and run it (DEVICE=cuda for a GPU)"
	@echo "make lenet    train LeNet on Fashion-MNIST (DEVICE=cuda for a GPU)"
	@echo "make build    build the library, the ndops command, the bindings, examples, tests and benchmarks"
	@echo "make test     build everything and run the tests (ARGS goes to ctest)"
	@echo "make fuzz     fuzz each file parser for FUZZ_SECONDS, 600 by default (ARGS picks parsers)"
	@echo "make test-malformed  make 300,000 malformed calls under the sanitizers (SEED picks others)"
	@echo "make test-faults  fail every allocation in turn, and try 20,000 shapes (takes minutes)"
	@echo "make test-huge  test arrays of more than 2^31 elements (needs 10 GB)"
	@echo "make test-threads  run the tests that have threads under ThreadSanitizer"
	@echo "make models   fetch real models, and check them and PyTorch's exports (needs 8 GB; ARGS goes to pytest)"
	@echo "make jar      build $(BUILD_DIR)/java/ndops.jar"
	@echo "make package  build a .deb and a self-contained tarball in $(BUILD_DIR)/packages"
	@echo "make test-install  install in each documented way, outside the checkout, and run a graph"
	@echo "make bench    time ndops beside PyTorch, NumPy and ONNX Runtime (needs 8 GB; try ARGS=--help)"
	@echo "make bench-kernels  time kernels against memcpy, the C library and OpenBLAS (ARGS goes to ndops_bench)"
	@echo "make bench-scaling  measure time and memory at the usual sizes and at ten times those"
	@echo "make bench-bindings  time small calls and concurrent callers from Java and Python"
	@echo "make bench-csv  time loading CSV files of 100 MB, against pandas"
	@echo "make bench-tables  compare ndops train with scikit-learn's MLP on real tables"
	@echo "make docs     rewrite docs/ops/ from the declarations"
	@echo "make gpu-bundle  pack the CUDA tests and benchmark to run on a machine with a GPU"
	@echo "make lint     check with clang-format, clang-tidy, ruff and mypy"
	@echo "make format   reformat the C++ and Python files"
	@echo "make clean    remove build/"
	@echo "PRESET is release (the default), gpu, ci, asan or tsan. JOBS defaults to the number of CPUs."
	@echo "BINDINGS=OFF leaves out Java and Python."

demo:
	@tools/install_packages.sh build
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF -DNDOPS_BUILD_BENCH=OFF $(NO_BINDINGS)
	$(BUILD) --target ndops_cli digits $(if $(filter cuda%,$(DEVICE)),ndops_cuda)
	DEVICE=$(DEVICE) examples/digits/demo.sh $(BUILD_DIR)

lenet:
	@tools/install_packages.sh build fashion-mnist
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF -DNDOPS_BUILD_BENCH=OFF $(NO_BINDINGS)
	$(BUILD) --target lenet $(if $(filter cuda%,$(DEVICE)),ndops_cuda)
	$(BUILD_DIR)/bin/lenet "$(FASHION_MNIST)" $(BUILD_DIR)/lenet.ndg $(DEVICE)

build:
	@tools/install_packages.sh build test bench $(BINDING_GROUPS) $(SANITIZER_GROUP)
	cmake --preset $(PRESET) $(BINDING_FLAGS)
	$(BUILD)

test: build
	ctest --preset $(PRESET) --parallel $(JOBS) --progress $(ARGS)

# The tests run first, because the files that they write are the seeds.
fuzz: export NDOPS_FUZZ_SEEDS := $(abspath $(BUILD_DIR))/fuzz/seeds
fuzz:
	@tools/install_packages.sh sanitizers
	rm -rf "$$NDOPS_FUZZ_SEEDS" && mkdir -p "$$NDOPS_FUZZ_SEEDS"
	$(MAKE) test ARGS="-L '^(array|cli|data|graph|onnx|samediff|train)'"
	cmake --preset asan
	cmake --build --preset asan --parallel $(JOBS) --target ndops_fuzz
	fuzz/run.py build/asan $(ARGS) --seconds $(FUZZ_SECONDS) --jobs $(JOBS)

test-malformed:
	@tools/install_packages.sh build test sanitizers
	cmake --preset asan
	cmake --build --preset asan --parallel $(JOBS) --target registry_tests bindings_tests
	tests_cpu/malformed_calls.sh build/asan $(SEED)

test-faults test-huge:
	@tools/install_packages.sh build test $(SANITIZER_GROUP)
	cmake --preset $(PRESET) -DNDOPS_BUILD_BENCH=OFF $(NO_BINDINGS)
	$(BUILD) --target faults_tests
	NDOPS_LONG_TESTS=1 OMP_WAIT_POLICY=passive $(BUILD_DIR)/bin/faults_tests \
	  --gtest_filter='$(if $(filter test-faults,$@),-)HugeArrays.*' $(ARGS)

test-threads:
	@tools/install_packages.sh build test sanitizers
	cmake --preset tsan
	cmake --build --preset tsan --parallel $(JOBS)
	ctest --preset tsan --parallel $(JOBS) --progress $(ARGS)

models:
	@tools/install_packages.sh build python
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF -DNDOPS_BUILD_BENCH=OFF -DNDOPS_BUILD_PYTHON=ON \
	  -DPython_EXECUTABLE="$$(tools/python_env.sh)"
	$(BUILD) --target ndops_python
	python=$$(tools/python_env.sh models) && \
	  PYTHONPATH=$(abspath $(BUILD_DIR))/python "$$python" -m pytest tests_models $(ARGS)

jar:
	@tools/install_packages.sh build java
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF -DNDOPS_BUILD_BENCH=OFF -DNDOPS_BUILD_JAVA=ON
	$(BUILD) --target ndops_jar

package:
	@tools/install_packages.sh build package $(filter java,$(BINDING_GROUPS))
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF -DNDOPS_BUILD_BENCH=OFF -DNDOPS_BUILD_JAVA=$(BINDINGS)
	$(BUILD) --target ndops_packages

test-install: build
	@tools/install_packages.sh package
	tests_install/run.sh $(BUILD_DIR) $(ARGS)

bench-bindings: build
	PYTHONPATH=$(BUILD_DIR)/python "$$(tools/python_env.sh)" bench/python/with_java.py $(BUILD_DIR) $(ARGS)

bench:
	@tools/install_packages.sh build bench python
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF -DNDOPS_BUILD_PYTHON=ON -DPython_EXECUTABLE="$$(tools/python_env.sh)"
	$(BUILD) --target ndops_python ndops_peers
	python=$$(tools/python_env.sh models) && "$$python" bench/peers/main.py --build $(BUILD_DIR) $(ARGS)

bench-kernels:
	@tools/install_packages.sh build bench
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF
	$(BUILD) --target ndops_bench
	$(BUILD_DIR)/bin/ndops_bench $(ARGS)

bench-scaling:
	@tools/install_packages.sh build bench
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF
	$(BUILD) --target ndops_scaling
	$(BUILD_DIR)/bin/ndops_scaling $(ARGS)

bench-csv bench-tables:
	@tools/install_packages.sh build python
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF -DNDOPS_BUILD_BENCH=OFF
	$(BUILD) --target ndops_cli
	python=$$(tools/python_env.sh tables) && \
	  "$$python" bench/python/$(if $(filter bench-csv,$@),csv_load,tables).py $(BUILD_DIR)/bin/ndops $(ARGS)

docs:
	@tools/install_packages.sh build python
	cmake --preset $(PRESET) -DNDOPS_BUILD_TESTS=OFF -DNDOPS_BUILD_BENCH=OFF
	$(BUILD) --target ndops_cli
	tools/make_op_docs.py $(BUILD_DIR)/bin/ndops

gpu-bundle:
	@tools/install_packages.sh build test bench package
	cmake --preset gpu -DCMAKE_CUDA_ARCHITECTURES="$(BUNDLE_ARCHITECTURES)"
	cmake --build --preset gpu --parallel $(JOBS) --target gpu_bundle

# clang-tidy needs the compile commands and the generated headers.
lint: build
	@tools/install_packages.sh lint
	tools/lint.sh check $(BUILD_DIR)

format:
	@tools/install_packages.sh lint
	tools/lint.sh format

clean:
	rm -rf build
