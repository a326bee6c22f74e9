"""Limits on a request's head, which uvicorn's quick parser does not have."""

import asyncio
import json
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from keras_sam.serving import limits


class Connection(HttpToolsProtocol):
    _held = 0  # bytes that the parser has taken, and has not passed on
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self._start_timer()
        while data and not self.transport.is_closing():
            if not (room := limits.HEAD_BYTES - self._held):
                self._refuse(f"The headers are over the limit of {limits.HEAD_BYTES:,} bytes.", 431)
                return
            piece, data = data[:room], data[room:]
            self._held += len(piece)
            super().data_received(piece)

    def on_headers_complete(self) -> None:
        self._held = 0
        self._stop_timer()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def _start_timer(self) -> None:
        if self._head_timer is None:
            self._head_timer = self.loop.call_later(limits.SECONDS, self._time_out)

    def _stop_timer(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None

    def _time_out(self) -> None:
        if self._held:
            self._refuse(f"The headers took over {limits.SECONDS:.0f} seconds.", 408)
        else:  # A client that has asked nothing would take an answer for its next request's.
            self.transport.close()

    def _refuse(self, message: str, status: int) -> None:
        body = json.dumps({"error": message}).encode()
        head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
        self.transport.write(STATUS_LINE[status] + head % len(body) + body)
        self.transport.close()
