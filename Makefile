# make demo [FILE=image.fits]  build, then try it on a real image and real cells, or your file
# make test                    lint, and run every test
# make lint                    lint only
# make bench [ARGS=--help]     measure speed and memory
# make fuzz [TIME=600]         run each fuzzer for that many seconds; ONLY="fits rice" chooses
# make wheel                   a wheel that carries its libraries, and the sources, in dist/
# make release-check           install in every way, and run what is too slow for make test;
#                              ONLY="wheel source" chooses parts
# make record                  add new public names to the record of the interface
# make clean
#
# Each first installs what it needs and the machine lacks. CUDA=0 builds for the CPU only, and
# PYTHON=python3.12 chooses the interpreter for .venv.

export CUDA ?= 1
export PYTHON ?= python3
export BUILD ?= build$(if $(filter 0,$(CUDA)),/cpu-only)
DATA ?= build/data
TIME = 600

# Through the environment and unexpanded, so that the name may hold any character.
unexport FILE
export DEMO_FILE := $(value FILE)

.PHONY: demo test test-build lint bench fuzz wheel release-check record clean
.NOTPARALLEL:

demo:
	@scripts/demo.sh "$$DEMO_FILE"

test-build:
	@scripts/setup.sh build python test
	scripts/build.sh test all -DHEADRACE_WERROR=ON -DHEADRACE_TESTS=ON -DHEADRACE_PYTHON=ON \
	    -DHEADRACE_BENCH=ON

lint: test-build
	@scripts/lint.sh

test: lint
	@scripts/test.sh

bench:
	@scripts/setup.sh build python cub peers
	scripts/build.sh benchmarks "all bench" -DHEADRACE_PYTHON=ON -DHEADRACE_BENCH=ON \
	    -DHEADRACE_CCCL="$(CURDIR)/.venv/cccl/cuda/cccl/headers/include" \
	    -DHEADRACE_NVCOMP="$(NVCOMP)"
	PYTHONPATH="$(BUILD)/benchmarks/python" .venv/bin/python bench/run.py \
	    --build "$(BUILD)/benchmarks" --data "$(DATA)" $(ARGS)

fuzz:
	@scripts/setup.sh build python fuzz
	@scripts/fuzz.sh $(TIME) $(ONLY)

wheel:
	@scripts/wheel.sh

release-check:
	@scripts/release-check.sh $(ONLY)

record: test-build
	PYTHONPATH="$(BUILD)/test/python" LD_LIBRARY_PATH="$(BUILD)/test/standin" \
	    .venv/bin/python tests/interface/record.py

clean:
	rm -rf build dist
