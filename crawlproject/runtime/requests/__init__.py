"""Takes the requests that spiders yield, and keeps them until they are sent."""
