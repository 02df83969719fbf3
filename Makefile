PYTHON ?= python3
BIN := .venv/bin
MODEL := distilbert/distilbert-base-uncased-finetuned-sst-2-english

.PHONY: demo test lint docs figures bench

demo: .venv/ready
	$(BIN)/textspar audit $(MODEL) examples/reviews.csv --out runs/demo

# A process for each core, on one thread each. Many tests start Python anew, which is quicker with bytecode at hand.
test: .venv/ready
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 TOKENIZERS_PARALLELISM=false $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/ready
	$(BIN)/mkdocs build --strict

figures: .venv/ready
	$(BIN)/python scripts/fill_docs.py

# DATA holds sst2/, imdb/ and agnews/, as studies/README.md describes. QUICK=1 takes fewer rows, and
# CASES picks some of the cases.
bench: DATA ?= $(TEXTSPAR_TEST_DATA)
bench: PEER ?= .peer
bench: .venv/ready
	@test -d "$(DATA)" || { echo "Name the data folder: make bench DATA=FOLDER"; exit 2; }
	bash benchmarks/peer-env.sh $(PEER)
	$(BIN)/python benchmarks/speed.py "$(DATA)" $(PEER) $(if $(QUICK),--quick) $(CASES)

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@
