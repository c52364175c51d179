"""Sees to it that a done page's items reach the feeds and pipelines, or wait in the folder for the next run."""
