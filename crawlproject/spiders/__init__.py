"""The ready project's spiders."""
