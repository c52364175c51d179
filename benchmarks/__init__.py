"""Speed, memory and quality, each beside a peer in the same run. docs/figures.md has the current figures."""
