"""The routes."""

import asyncio
import json
import time
import traceback
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from keras_sam.errors import KerasSamError
from keras_sam.export.names import EXPLAIN, FROM_STRINGS
from keras_sam.progress import note, verbosity
from keras_sam.serving import limits, page, protocol
from keras_sam.serving.admission import Admission
from keras_sam.serving.batching import Lane, Work
from keras_sam.serving.metrics import Metrics
from keras_sam.serving.protocol import Address, Refusal
from keras_sam.serving.signatures import Signature, Tensors
from keras_sam.serving.versions import Versions

_BATCH_ROWS = 64
_JSON = "application/json"


class Service:
    """`app` is the ASGI application."""

    def __init__(self, versions: Versions) -> None:
        self._versions, self._admission = versions, Admission()
        self._metrics = Metrics(versions.name)
        self._quick = Lane(_BATCH_ROWS, True, self._metrics.runs.observe)
        # Explaining runs the model many times. It must not hold up predictions, and takes a row
        # at a time so that it does not hold up other explanations.
        self._slow = Lane(1, False, self._metrics.runs.observe)
        models = [Route(f"/{root}/{{rest:path}}", self._models) for root in ("v1", "V1")]
        for route in models:
            route.methods = None  # TF Serving answers a wrong method with its own 400.
        self.app = Starlette(
            routes=[
                *models,
                Route("/", self._page, methods=["GET", "POST"]),
                Route("/health", self._health),
                Route("/metrics", self._prometheus),
                Route("/monitoring/prometheus/metrics", self._prometheus),
            ]
        )
        self.app.router.redirect_slashes = False

    async def _models(self, request: Request) -> Response:
        started, address = time.perf_counter(), None
        query = request.scope["query_string"]
        path = (request.scope["raw_path"] + (query and b"?" + query)).decode(errors="replace")
        origin = request.headers.get("origin", "") if request.method == "OPTIONS" else ""
        try:
            if origin.startswith(("http://", "https://")):
                response = _json({})
            elif (address := protocol.address_of(request.method, path)).action == ":predict":
                response = Response(await self._predict(request, address), media_type=_JSON)
                self._metrics.requests.observe(time.perf_counter() - started)
            else:
                response = _json(self._describe(address))
        except (Exception, asyncio.CancelledError) as error:
            refusal = _refusal(error)
            response = _json({"error": str(refusal)}, refusal.status)
        ours = address is not None and address.name == self._versions.name
        self._metrics.count(ours, response.status_code)
        return response

    async def _predict(self, request: Request, address: Address) -> bytes:
        async with self._admission.body_of(request) as body:
            name, content = protocol.parsed(body)
            signature = protocol.signature_named(name, self._versions.find(address).signatures)
            tensors, by_row = (
                protocol.tensors_of(content, signature.inputs),
                protocol.ROWS in content,
            )
            del content  # Parsed JSON can be twenty times the size that the limits count.
            columns = await _read(signature, tensors)
            if name == EXPLAIN:
                outputs = await self._explain(signature.answer, columns, request)
            else:
                outputs = await self._quick.run(signature.answer, columns, request.is_disconnected)
        return protocol.answer(outputs, by_row)

    async def _explain(self, work: Work, rows: Tensors, request: Request) -> Any:
        return await self._slow.run(work, rows, request.is_disconnected, limits.EXPLAINING_SECONDS)

    def _describe(self, address: Address) -> dict[str, Any]:
        if not address.action:
            return self._versions.status(address)
        version = self._versions.find(address)
        if address.action != "/metadata":
            raise Refusal("This model has no signature for tf.Example. Use :predict.")
        return protocol.metadata(address.name, version.number, version.signatures)

    async def _page(self, request: Request) -> Response:
        name, version = self._versions.name, self._versions.current
        form: dict[str, str] = {}
        if request.method != "POST":
            return HTMLResponse(page.render(name, version, form))
        try:
            async with self._admission.body_of(request) as body:
                form = page.form_of(body)
                columns = await _read(version.signatures[FROM_STRINGS], page.row_of(form, version))
                work = partial(page.answered, name, version, form)
                return HTMLResponse(await self._explain(work, columns, request))
        except (Exception, asyncio.CancelledError) as error:
            refusal = _refusal(error)
            return HTMLResponse(page.render(name, version, form, error=refusal), refusal.status)

    async def _health(self, _: Request) -> Response:
        version = str(self._versions.current.number)
        return _json({"status": "ok", "name": self._versions.name, "version": version})

    async def _prometheus(self, _: Request) -> Response:
        return PlainTextResponse(self._metrics.text(), media_type="text/plain; version=0.0.4")


async def _read(signature: Signature, tensors: Tensors) -> Tensors:
    with verbosity(False):  # A note may quote the user's cells.
        if signature.read.parses:
            return await asyncio.to_thread(signature.read, tensors)
        return signature.read(tensors)


def _json(content: Any, status: int = 200) -> Response:
    headers = {"Retry-After": "1"} if status == 429 else None
    return Response(json.dumps(content), status, headers, _JSON)


def _refusal(error: BaseException) -> Refusal:
    if isinstance(error, asyncio.CancelledError):  # uvicorn's way to end a request at shutdown
        return Refusal("The server is stopping. Send the request again.", 503)
    if isinstance(error, Refusal):
        return error
    if isinstance(error, KerasSamError):
        return Refusal(str(error))
    # The log gets the place and not the message, which may quote the user's text.
    kind = type(error).__name__
    note(f"A request failed with {kind}:\n{''.join(traceback.format_tb(error.__traceback__))}")
    return Refusal(f"The model failed with {kind}. The server's log says where.", 500)
