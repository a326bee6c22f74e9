"""Reading request bodies, within limits on each and on all together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect, Request

from keras_sam.serving import limits
from keras_sam.serving.protocol import Refusal, inflated

_BUSY = "The server is at its limit of {}. Try again soon."


class Admission:
    def __init__(self) -> None:
        self._requests = self._bytes = 0

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """The body after any gzip. It counts towards the limits until the block ends."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            _check_size(size)
            if self._bytes - held + size > limits.OPEN_BYTES:
                raise Refusal(_BUSY.format(f"{limits.OPEN_BYTES:,} bytes of open requests"), 429)
            self._bytes, held = self._bytes - held + size, size

        _check_size(int(request.headers.get("content-length", 0)))
        if self._requests >= limits.OPEN_REQUESTS:
            raise Refusal(_BUSY.format(f"{limits.OPEN_REQUESTS:,} open requests"), 429)
        self._requests += 1
        try:
            received = bytearray()
            try:
                async with asyncio.timeout(limits.SECONDS):
                    async for chunk in request.stream():
                        hold(len(received) + len(chunk))
                        received += chunk
            except TimeoutError:
                raise Refusal(f"The body took over {limits.SECONDS:.0f} seconds.", 408) from None
            except ClientDisconnect:
                raise Refusal("The client has gone.", 499) from None
            body = bytes(received)
            del received
            if "gzip" in request.headers.get("content-encoding", ""):
                hold(len(body := inflated(body)))
            yield body
        finally:
            self._requests, self._bytes = self._requests - 1, self._bytes - held


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise Refusal(
            f"The body is larger than the limit of {limits.BODY_BYTES:,} bytes. Send fewer rows at "
            "once.",
            413,
        )
