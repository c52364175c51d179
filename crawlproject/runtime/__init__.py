"""One running crawl: what the scheduler, the middlewares, the pipelines and our spiders share."""
