"""What a crawl tells its user: a start line, progress and a summary."""
