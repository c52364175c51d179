PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
SITE := import sysconfig; print(sysconfig.get_path("purelib"))

.PHONY: help demo test check bench

help:
	@echo "make demo    crawl a small bundled web on 127.0.0.1, refresh it, and write a report"
	@echo "make test    run the tests, and some again on the oldest Scrapy (ARGS='-k warc' runs only those, once)"
	@echo "make check   lint, formatting, types and import rules"
	@echo "make bench   measure all that docs/figures.md quotes (ARGS=--write updates it; ARGS=--help says more)"
	@echo "Each installs what it needs into .venv. PYTHON=python3.12 chooses the Python that makes it."

demo: .venv/product-installed
	@$(BIN)/python -m demo

# More workers than cores, since most tests wait on timers.
test: .venv/dev-installed .venv/replay/installed .venv/oldest/installed
	@sh tests/support/system-packages.sh
	@if command -v npm >/dev/null; then $(MAKE) --no-print-directory -s .venv/applications/built; fi
	$(BIN)/python -m pytest -n 8 $(ARGS)
	$(if $(ARGS),,.venv/oldest/bin/python -m pytest -n 4 -m oldest $$(grep -rl --include='test_*.py' mark.oldest tests))

check: .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench-installed
	@sh tests/support/system-packages.sh
	@if command -v npm >/dev/null; then $(MAKE) --no-print-directory -s .venv/applications/built; fi
	$(BIN)/python -m benchmarks $(ARGS)

.venv/product-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e ".[dev,all]"
	@touch $@ .venv/product-installed

# The libraries that the benchmarks compare with.
.venv/bench-installed: .venv/dev-installed
	$(INSTALL) -e ".[bench]"
	@touch $@

# Other people's tools, which must be able to read our archives. The constraints list all that they need.
.venv/replay/installed: tests/support/replay-constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv --clear --without-pip $(@D)
	$(BIN)/python -m pip --python $(@D)/bin/python install --quiet --disable-pip-version-check --no-compile --no-deps -r $<
	@touch $@

# The oldest Scrapy that we support, in front of the libraries in .venv.
.venv/oldest/installed: tests/support/oldest-constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv --clear --without-pip $(@D)
	$(BIN)/python -m pip --python $(@D)/bin/python install --quiet --disable-pip-version-check --no-deps -r $<
	echo "import site; site.addsitedir('$$($(BIN)/python -c '$(SITE)')')" > "$$($(@D)/bin/python -c '$(SITE)')/newest.pth"
	@touch $@

# The React and Vue applications that the tests crawl. Without npm those tests skip.
.venv/applications/built: $(wildcard tests/rendering/applications/*) | $(BIN)/pip
	rm -rf $(@D)
	cp -R tests/rendering/applications $(@D)
	cd $(@D) && npm install --loglevel=error --no-audit --no-fund --no-package-lock --ignore-scripts && npm run --silent build
	@touch $@

# pip is the last thing that venv writes, so a half-made environment is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Python 3.11 or newer is needed, but $(PYTHON) is $$(command -v $(PYTHON) >/dev/null && $(PYTHON) -V 2>&1 || echo missing)." >&2; \
		echo "Name another one, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -c 'import venv, ensurepip' 2>/dev/null || { \
		echo "$(PYTHON) cannot make a virtual environment: it lacks venv or ensurepip." >&2; \
		echo "On Debian and Ubuntu: sudo apt-get install python3-venv" >&2; exit 1; }
	$(PYTHON) -m venv .venv
