# Every target does its own set-up: only Python 3.11+ and make are needed.
PYTHON ?= python3
N ?= 50
ARGS ?=

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# An editable install has no bytecode. Where PYTHONDONTWRITEBYTECODE is set, every command would spend a second on it.
PRECOMPILE := $(BIN)/python -m compileall -q towtank clusters actors
# mypy and import-linter find a package only in its parent's folder. git ignores these links, and nothing else needs them.
LINKS := towtank/actors towtank/clusters
# protoc writes under the name that is imported, so it works in a temporary folder, and leaves the stubs in $$stubs.
PROTOC = fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && stubs="$$fresh/towtank/actors/generated" && \
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc --proto_path=towtank/actors/generated=protos \
	--python_out="$$fresh" --grpc_python_out="$$fresh" --mypy_out="quiet:$$fresh" --mypy_grpc_out="quiet:$$fresh" \
	protos/*.proto

.PHONY: help install emulate load test lint protos check-protos bench fidelity

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' Makefile

install: .venv/installed ## Put the command at .venv/bin/towtank

# Real programs need the wall clock. A --speed in ARGS comes last, and so counts.
emulate: install ## Run busy-fleet on Ray with N targets, at SPEED (max); ARGS are passed to `towtank run`
	$(BIN)/towtank run busy-fleet --engine ray --targets $(N) --beside-fixed \
		--speed '$(or $(SPEED),$(if $(findstring --real,$(ARGS)),1,max))' $(ARGS)

load: install ## Drive N targets with locust; variables: RATE, LENGTH, PATTERN, MIX, WITH, SPEED, P99, OUT
	$(BIN)/python -m bench.load --targets $(N) $(if $(RATE),--rate '$(RATE)') $(if $(LENGTH),--length '$(LENGTH)') \
		$(if $(PATTERN),--pattern '$(PATTERN)') $(if $(MIX),--mix '$(MIX)') $(if $(SPEED),--speed '$(SPEED)') \
		$(foreach switch,$(WITH),--with '$(switch)') $(if $(P99),--p99 '$(P99)') $(if $(OUT),--out '$(OUT)') $(ARGS)

test: .venv/developing ## Run the tests; ARGS are passed to pytest
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/developing $(LINKS) check-protos ## Run ruff, mypy and import-linter, and check the stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

protos: .venv/developing ## Make actors/generated from protos/
	@$(PROTOC) && cp "$$stubs"/* actors/generated

check-protos: .venv/developing ## Fail if actors/generated does not match protos/
	@$(PROTOC) && diff --recursive --exclude=__init__.py --exclude=__pycache__ "$$stubs" actors/generated

bench: .venv/developing ## Measure speed and scale; ARGS choose rows. Run nothing else meanwhile
	$(BIN)/python -m bench.speed $(if $(K8S_BIN),--bin '$(K8S_BIN)') $(ARGS)

fidelity: .venv/developing ## Compare with the real kube-scheduler, Admiralty and Kueue; K8S_BIN names their folder
	$(BIN)/python -m bench.fidelity $(if $(K8S_BIN),--bin '$(K8S_BIN)') $(ARGS)

$(LINKS):
	ln -s ../$(@F) $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "towtank needs Python 3.11+: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(PRECOMPILE)
	@touch $@

.venv/developing: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	$(PRECOMPILE)
	@touch $@ .venv/installed
