"""Every use of Scrapy's and Twisted's private names.

Required, and verified at the start: ``hooks`` (by ``selftest``) and ``connections``.
Optional, and off unless ``known`` recognises Scrapy's code: ``speedups``, ``http`` and ``links``.
The others each serve one feature.
"""
