"""How an attack picks its edits. Each search is a generator, written for one example."""
