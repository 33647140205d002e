# Every target does the set-up that it needs. PYTHON names the interpreter (default: see scripts/setup.sh).
SHELL := bash
.PHONY: help setup teach demo test test-bounds test-latest lint lock clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 20

setup: ## Install the libraries and build both ROS packages, into .venv
	@scripts/setup.sh

teach: setup ## Add PyTorch and transformers, which turn boxes and clicks into masks
	@.venv/bin/python -m pip install --quiet --disable-pip-version-check -c requirements/runtime.txt -r requirements/teach.txt

# INPUT reaches the recipe through the environment, so that neither make nor the shell reads anything into a file name.
unexport INPUT
demo: export DEMO_INPUT := $(value INPUT)
demo: setup ## Run the ROS graph on rendered traffic, or on INPUT=photo|folder|video|bag; also MODEL=, TOPIC=
	@. scripts/env.sh && ism prepare && python -m ism_perception.ros.demo $${DEMO_INPUT:+"$${DEMO_INPUT/#\~\//$$HOME/}"}

test: setup ## Run the tests in two processes; ARGS goes to pytest
	@. scripts/env.sh && ism prepare && pytest -n 2 --dist loadgroup $(ARGS)

# Between them, these tests run the kernels of every stage of a frame.
KERNEL_TESTS := test/features/test_sampling.py test/ism test/transfer test/segmentation test/nn/test_gradients.py \
	test/pose/test_measured.py test/model/test_format_1.py
test-bounds: setup ## Run the kernels' tests with every index checked, in a cache of their own
	@. scripts/env.sh && NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$$(realpath .venv)/bounds-cache pytest $(or $(ARGS),$(KERNEL_TESTS))

test-latest: ## Run the tests without ROS on the newest libraries, against an installed copy of the package
	@set -e; unset PYTHONPATH; \
	"$${PYTHON:-python$$(cat .python-version)}" -m venv .venv-latest; \
	. .venv-latest/bin/activate; \
	python -m pip install --quiet --upgrade --upgrade-strategy eager '.[test]'; \
	python .venv-latest/bin/pytest $(ARGS)

lint: setup ## Run ruff and mypy
	@. scripts/env.sh && ruff check && ruff format --check && mypy

COMPILE := uv pip compile --quiet --universal --python-version 3.12 --no-header --no-annotate $(ARGS)
lock: ## Rewrite the lock files with uv; ARGS=--upgrade moves them to new releases
	cd requirements && $(COMPILE) ../setup.py -c jazzy.in -o runtime.txt
	cd requirements && $(COMPILE) dev.in -c runtime.txt -o dev.txt
	cd requirements && $(COMPILE) ros-wheels.in -c runtime.txt -c dev.txt -o ros-wheels.txt

clean: ## Remove what the other targets installed and built
	[ ! -e .venv/stamp ] || rm -rf "$$(realpath .venv)" .venv
	rm -rf .venv-latest ism_perception.egg-info
