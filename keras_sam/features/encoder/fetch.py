"""Finding an encoder's files: in a folder, in Hugging Face's cache, or on the hub."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from keras_sam.errors import KerasSamError
from keras_sam.progress import Progress, note

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
MODULES, POOLING, LIMITS = "modules.json", "1_Pooling/config.json", "sentence_bert_config.json"
_REQUIRED = (CONFIG, TOKENIZER, WEIGHTS)
_OPTIONAL = (MODULES, POOLING, LIMITS)  # Only sentence-transformers' models have these.
_SECONDS_TO_ANSWER = 5


class EncoderUnavailable(KerasSamError):
    """The encoder is not on this machine, and cannot be downloaded now."""


def fetch_encoder(name: str | Path) -> Path:
    """The folder with the encoder's files. Only what the cache lacks is asked of the network."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(str(name).removeprefix("hf://"))
    if missing := [file for file in _REQUIRED if not (folder / file).is_file()]:
        raise KerasSamError(
            f'The encoder "{name}" has no {" and no ".join(missing)}. Name a BERT in Hugging '
            f'Face\'s format, such as "{ENGLISH}".'
        )
    return folder


def _from_hub(name: str) -> Path:
    import huggingface_hub as hub

    try:
        cached = {file: hub.try_to_load_from_cache(name, file) for file in _OPTIONAL + _REQUIRED}
        if missing := [file for file, found in cached.items() if found is None]:
            _download(name, missing)
        return Path(hub.hf_hub_download(name, CONFIG, local_files_only=True)).parent
    except Exception as error:  # The client, its HTTP library and the disk each have their own.
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        if isinstance(error, hub.errors.OfflineModeIsEnabled):
            cause = "HF_HUB_OFFLINE is set"
        raise EncoderUnavailable(
            f'The encoder "{name}" is neither a folder nor in the cache, and cannot be downloaded: '
            f"{cause}. Check the name and the network, or fetch it elsewhere and name the folder."
        ) from error


def _download(name: str, files: list[str]) -> None:
    import huggingface_hub as hub

    # A download retries for long and obeys any HF_HUB_ETAG_TIMEOUT, so first ask once, briefly.
    hub.get_hf_file_metadata(hub.hf_hub_url(name, CONFIG), timeout=_SECONDS_TO_ANSWER)

    class Bar(hub.utils.tqdm):
        def __init__(self, *, total: int | None = None, initial: int = 0, **_: Any) -> None:
            super().__init__(disable=True)
            self._progress = Progress("Downloading", total and (total - initial) // 1000, "kB")

        def update(self, n: float = 1) -> None:
            self._progress.advance(round(n / 1000))

        def __exit__(self, *_: object) -> None:
            self._progress.close()

    note(f"Downloading the encoder {name}. Later runs use the copy in Hugging Face's cache.")
    for file in files:
        with suppress(hub.errors.RemoteEntryNotFoundError):
            hub.hf_hub_download(name, file, tqdm_class=Bar)
