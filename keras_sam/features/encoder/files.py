"""An encoder's folder, and the errors for one that is damaged or of a kind that we cannot run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from keras_sam.errors import KerasSamError
from keras_sam.features.encoder import fetch


class EncoderFiles:
    """`name` is a folder, or `owner/model` on Hugging Face, which may end in `@revision`."""

    def __init__(self, name: str | Path) -> None:
        self.name, self.folder = str(name), Path(name).expanduser()
        self.revision: str | None = None  # the commit, of an encoder from the hub
        if self.folder.is_dir():
            self.label = self.folder.resolve().name
        else:
            self.label, _, asked = self.name.removeprefix("hf://").partition("@")
            revision = asked or fetch.REVISIONS.get(self.label)
            self.folder = fetch.fetch_description(self.label, revision)
            self.revision = self.folder.name
        needed = [fetch.CONFIG, fetch.TOKENIZER] + [fetch.WEIGHTS] * (not self.revision)
        missing = [file for file in needed if not self.has(file)]
        self.require(not missing, f"has no {' and no '.join(missing)}")

    def download(self) -> Path:
        """The file of the transformer's weights, which is fetched only now."""
        if self.revision and not self.has(fetch.WEIGHTS):
            fetch.fetch_weights(self.label, self.revision)
        return self.folder / fetch.WEIGHTS

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def json(self, file: str) -> Any:
        """Empty if there is no such file."""
        return json.loads((self.folder / file).read_text("utf-8-sig")) if self.has(file) else {}

    def require(self, holds: object, otherwise: str) -> None:
        if not holds:
            raise KerasSamError(
                f'The encoder "{self.name}" {otherwise}, so it cannot go inside our models. '
                f'Choose one such as "{fetch.ENGLISH}" or "{fetch.MULTILINGUAL}".'
            )

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except KerasSamError:
            raise
        except Exception as error:  # A damaged file fails in many ways, some safetensors' own.
            raise KerasSamError(
                f'The encoder "{self.name}" cannot be read ({type(error).__name__}: '
                f"{str(error)[:200]}). If {self.folder} is damaged, download it again."
            ) from error
