"""Revisits: how often each page changes, and which to fetch again next."""
