# Any Python 3. It only installs uv, which provides the interpreter named in .python-version.
PYTHON ?= python3
# "cpu" installs PyTorch without its CUDA libraries. It applies when .venv is first built.
TORCH_BACKEND ?=

BIN := .venv/bin
UV := .uv/bin/uv
VENV := .venv/python-$(shell cat .python-version)
INSTALL := $(UV) pip install --quiet --python .venv --compile-bytecode --only-binary :all: --no-binary ecpc \
	$(if $(TORCH_BACKEND),--torch-backend $(TORCH_BACKEND)) --editable

.PHONY: run test lint docs browser benchmarks

run: .venv/app-installed
	$(BIN)/ecpc app $(ARGS)

# One single-threaded worker per core. ARGS=-n0 runs the tests in one process.
test: .venv/tools-installed browser
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n logical --maxprocesses 4 --dist loadfile $(ARGS)

# import-linter has an environment of its own, because its dependencies exclude Pygments 3.
lint: .venv/tools-installed node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(UV) tool run --quiet --python $(BIN)/python --from 'import-linter>=2.18' lint-imports
	$(BIN)/mypy
	npm run --silent lint

docs: .venv/app-installed
	$(BIN)/python -m docs.generate_api

benchmarks: .venv/tools-installed browser
	for name in playground network 'pages opening' 'pages controls' 'pages commands' \
		'classroom playground' 'classroom lessons' 'classroom cold' \
		training_lesson calibration toolbox venn_abers modern_methods own_data table_training photos; do \
		$(BIN)/python -m benchmarks.$$name || exit; done

# Tests use $$CHROMIUM, or the Chromium on the PATH. Failing those: Debian's when we are root, or else Playwright's.
browser: .venv/tools-installed
	@test -n "$$CHROMIUM" || command -v chromium >/dev/null \
		|| { test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -y -qq chromium && command -v chromium; } \
		|| $(BIN)/python -m playwright install chromium

$(UV):
	$(PYTHON) -m venv --clear .uv
	.uv/bin/python -m pip install --quiet --disable-pip-version-check --only-binary :all: uv

$(VENV): | $(UV)
	$(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/app-installed: $(VENV) pyproject.toml requirements.txt | $(UV)
	$(INSTALL) .
	touch $@

# venn-abers is pure Python, but is published without a wheel.
.venv/tools-installed: .venv/app-installed requirements-dev.txt
	$(INSTALL) '.[dev]' --no-binary venn-abers
	touch $@

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund
