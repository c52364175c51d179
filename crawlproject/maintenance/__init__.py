"""Rewrites crawl folders."""
