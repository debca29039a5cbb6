# A thin front for CMake. Each target first installs the packages that it needs; see scripts/packages.sh.
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,CMAKE OPTIONS)
build = cmake -S . -B $(1) --log-level=WARNING $(2) >/dev/null && cmake --build $(1) --parallel $(JOBS) -- -s

.PHONY: all demo test fuzz lint format bench install package clean

all:
	@scripts/packages.sh build
	@$(call build,build,-DCMAKE_INSTALL_PREFIX="$(PREFIX)" -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF $(CMAKE_OPTIONS))

demo: all
	$(CC) -O2 -g examples/cache.c -o build/cache
	build/inquest run -- build/cache; test $$? -eq 99

test: all
	@scripts/packages.sh test package
	@scripts/other-glibcs.sh
	@scripts/dotnet-tools.sh
	@$(call build,build/sanitize,-DINQUEST_SANITIZE=ON -DINQUEST_UNIT_TESTS=ON -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF $(CMAKE_OPTIONS))
	scripts/test.sh $(PYTHON) -n $(JOBS) $(PYTEST_OPTIONS)

fuzz:
	@scripts/packages.sh build test fuzz
	@$(call build,build/fuzz,-DCMAKE_C_COMPILER=clang -DINQUEST_SANITIZE=ON -DINQUEST_UNIT_TESTS=ON -DINQUEST_LIBFUZZER=ON)

lint:
	@scripts/packages.sh build lint
	@scripts/lint.sh

format:
	@scripts/packages.sh lint
	@scripts/lint.sh --format

bench: all
	@scripts/packages.sh bench
	@scripts/dotnet-tools.sh
	$(PYTHON) bench/run.py $(BENCH_OPTIONS)

install: all
	cmake --install build

package: all
	@scripts/packages.sh package
	scripts/package.sh build build/packages

clean:
	rm -rf build
