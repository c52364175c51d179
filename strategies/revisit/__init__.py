"""When to come back to a page, and whether it has changed."""
