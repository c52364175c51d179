"""Our HTTP client."""
