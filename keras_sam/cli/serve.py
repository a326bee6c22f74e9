"""`keras-sam serve`."""

from pathlib import Path

import click

from keras_sam.cli import options
from keras_sam.cli.startup import open_model


@click.command()
@click.argument("path", type=options.PATH)
@click.option("--name", metavar="NAME", help="The model's name in URLs. By default, the folder's.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. With 0.0.0.0, other machines can connect.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8501,
    show_default=True,
    help="With 0, the system picks a free port.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    metavar="NAME",
    multiple=True,
    help="A name that requests may give as their Host or Origin, such as your proxy's. With this, "
    "or on a loopback address, names other than this machine's own are refused.",
)
def serve(
    path: Path, name: str | None, host: str, port: int, allowed_hosts: tuple[str, ...]
) -> None:
    """Answer TF Serving's REST protocol, and show a page to try the model.

    PATH is a model folder, or a folder of numbered ones. Of those, the highest that loads answers,
    and a new or replaced one takes over unless its clients would fail. There is no authentication.
    """
    from keras_sam.serving import server

    server.serve(path, name, host, port, allowed_hosts, open_model)
