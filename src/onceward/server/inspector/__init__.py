"""The web inspector: pages drawn on the server, from the same endpoints, tokens and rights as the API."""
