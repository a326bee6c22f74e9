"""The process around the application: its socket, its watcher and its end."""

import ipaddress
import signal
import socket
import threading
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from urllib.parse import quote

import uvicorn

from keras_sam.errors import KerasSamError
from keras_sam.files import name_of
from keras_sam.progress import note
from keras_sam.runtime.predictor import Predictor
from keras_sam.serving import limits
from keras_sam.serving.app import Service
from keras_sam.serving.connection import Connection
from keras_sam.serving.hosts import KnownHosts
from keras_sam.serving.versions import Versions


def serve(
    path: Path,
    name: str | None,
    host: str,
    port: int,
    allowed_hosts: Collection[str],
    read: Callable[[Path], Predictor],
) -> None:
    """Answer until SIGTERM or Ctrl-C, and then finish the open requests."""
    with _listening(host, port) as listener, warnings.catch_warnings():
        versions, stop = Versions(path, name or name_of(path), read), threading.Event()
        warnings.simplefilter("ignore")  # They may quote the user's text.
        is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        is_guarded = is_local or allowed_hosts
        server = make_server(versions, [host, *allowed_hosts] if is_guarded else None)
        # uvicorn raises the signal again once it has finished, and that is no failure.
        signal.signal(signal.SIGTERM, server.handle_exit)
        threading.Thread(target=versions.watch, args=[stop], daemon=True).start()
        note(_greeting(versions, *listener.getsockname()[:2]))
        try:
            server.run([listener])
        finally:
            stop.set()


def make_server(versions: Versions, hosts: Collection[str] | None = ()) -> uvicorn.Server:
    """It answers under this machine's own names and `hosts`, or with None under any."""
    app = Service(versions).app
    config = uvicorn.Config(
        app if hosts is None else KnownHosts(app, hosts),
        http=Connection,
        access_log=False,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a proxy's usual 60, so that the proxy closes first
        timeout_graceful_shutdown=limits.CLOSING_SECONDS,
    )
    return uvicorn.Server(config)


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise KerasSamError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or "
            "--host."
        ) from None
    # Connections inherit this. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _greeting(versions: Versions, host: str, port: int) -> str:
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    reach = (
        "only this machine can connect"
        if ipaddress.ip_address(host).is_loopback
        else "anyone who can reach this port can use the model. Put a proxy in front"
    )
    return (
        f"Serving version {versions.current.number} of {versions.name}. Try it at {url}/\n"
        f"Programs send POST {url}/v1/models/{quote(versions.name, safe='')}:predict\n"
        f"There is no authentication, and {reach}."
    )
