"""What lies between a request and the network: our HTTP client, name look-ups, TLS, the address guard, the browser."""
