"""How much the server takes on. docs/deployment.md states the same figures."""

HEAD_BYTES = 65_536  # in a request's line and headers
BODY_BYTES = 8_000_000  # as sent, and again after gzip
ROWS = 1024  # in one request
OPEN_REQUESTS = 512  # being read, waiting or running
OPEN_BYTES = 64_000_000  # in the bodies of all open requests
SECONDS = 30.0  # for the headers to arrive, then for the body, and for each turn to come
EXPLAINING_SECONDS = 30.0  # of the model's time, for one request
CLOSING_SECONDS = 7  # for open requests after SIGTERM; `docker stop` kills after 10
