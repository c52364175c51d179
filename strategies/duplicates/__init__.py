"""Content signatures, learned URL rules and trap budgets.

Losing a page is worse than fetching a copy. So every rule needs evidence, is checked by sampling, and is taken back
when a sample contradicts it.
"""
