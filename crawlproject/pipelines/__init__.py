"""Item pipelines: the archive of pages, and the link graph."""

from crawlproject.pipelines.links import LinkGraphPipeline
from crawlproject.pipelines.pages import PagePipeline

__all__ = ["LinkGraphPipeline", "PagePipeline"]
