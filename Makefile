PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
GGUF := .evalkit/smollm2-135m-instruct.gguf
BENCHMARKS := coverage coverage_scales sequential watch true_rate rates gate_power drift stats_speed \
	labelling sharing judging trying drawing transcripts scoring rate_speed gate_report standing rounds growth

.PHONY: demo test lint reference test-chromium test-firefox test-install test-real-model benchmarks

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/synced: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --all-extras --python $(PYTHON)
	$(BIN)/python -m compileall -q src
	touch $@

demo: .venv/synced
	$(BIN)/evalkit demo demo

# Reordered by their count of tests, the few slow files would come last and leave a worker idle.
test: .venv/synced
	$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder -m "not browser" $(PYTEST_FLAGS)

lint: .venv/synced
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

reference: .venv/synced
	$(BIN)/python -m docs.reference

# A group is the tests that share a browser and a server.
test-chromium: .venv/synced
	$(BIN)/pytest -n auto --dist loadgroup -m browser $(PYTEST_FLAGS)

# Later Playwrights send a command, emulation.setMediaFeaturesOverride, that Firefox ESR lacks.
test-firefox: .venv/synced
	TEST_BROWSER=firefox-esr $(UV) run --no-project --python $(BIN)/python --with playwright==1.58.0 \
		python -m pytest -n 2 --dist loadgroup tests/labelling/test_keys.py tests/labelling/test_sharing.py $(PYTEST_FLAGS)

# The wheel, and the last commit by its git URL, each in a clean environment. Needs chromium.
test-install: .venv/synced
	UV=$(abspath $(UV)) $(BIN)/pytest tests/release/check_install.py

$(GGUF): | $(UV)
	mkdir -p $(@D)
	$(UV) run --script tests/real_model/to_gguf.py $@

# Needs llama.cpp's llama-server on the PATH.
test-real-model: .venv/synced $(GGUF)
	GGUF=$(GGUF) $(BIN)/pytest -s tests/real_model/check_study.py

benchmarks: .venv/synced
	$(UV) sync --frozen --all-extras --group benchmarks --python $(PYTHON)
	$(BIN)/python -m compileall -q src
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done
