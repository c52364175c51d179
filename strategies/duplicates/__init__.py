"""Content signatures, learned URL rules and trap budgets. docs/duplicates.md explains them."""
