"""Coming back to pages: what is known of each copy, and whose turn it is."""
