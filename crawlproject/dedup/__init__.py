"""Applies ``strategies.duplicates`` to the frontier: which URLs are not worth a fetch, and why."""
