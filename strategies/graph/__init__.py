"""Computations on link graphs."""
