"""How much the server takes on. docs/deployment.md states the same figures."""

BODY_BYTES = 8_000_000  # as sent, and again after gzip
ROWS = 1024  # in one request
OPEN_REQUESTS = 512  # being read, waiting or running
OPEN_BYTES = 64_000_000  # in the bodies of all open requests
SECONDS = 30.0  # for a body to arrive, and again for the request's turn to come
