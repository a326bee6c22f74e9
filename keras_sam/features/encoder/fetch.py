"""Finding an encoder's files: in a folder, or on Hugging Face at one revision."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from keras_sam.errors import KerasSamError
from keras_sam.progress import Progress, note

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5_SMALL = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH = MINILM
REVISIONS = {
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    E5_SMALL: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
# Everything but the transformer's weights. Sentence-transformers numbers its modules' folders.
_DESCRIPTION = [CONFIG, "tokenizer*.json", "modules.json", "*sentence*.json", "[0-9]_*/*.json"]
_DESCRIPTION += [f"[0-9]_Dense/{WEIGHTS}"]
# The weights come last, so a cache with these has everything. Transformers leaves out the first.
_WHOLE = ("modules.json", "tokenizer_config.json", WEIGHTS)
_SECONDS_TO_ANSWER = 5


class EncoderUnavailable(KerasSamError):
    """The encoder is not on this machine, and cannot be downloaded now."""


def fetch_description(name: str, revision: str | None) -> Path:
    """The cache's folder for that commit, or for the main branch, with all but the weights."""
    import huggingface_hub as hub

    with _fetching(name):
        folder = hub.snapshot_download(
            name,
            revision=revision,
            allow_patterns=_DESCRIPTION,
            local_files_only=_is_cached(name, revision) or not _answers(name, revision),
            tqdm_class=_bar(shown=False),
        )
    return Path(folder)


def fetch_weights(name: str, revision: str) -> None:
    """Put them beside the description of the same commit."""
    import huggingface_hub as hub

    note(f"Downloading the encoder {name}. Later runs use the copy in Hugging Face's cache.")
    with _fetching(name):
        try:
            hub.hf_hub_download(name, WEIGHTS, revision=revision, tqdm_class=_bar(shown=True))
        except hub.errors.RemoteEntryNotFoundError:
            raise KerasSamError(
                f'The encoder "{name}" has no {WEIGHTS}. Save it again with a recent '
                "transformers, and name that folder."
            ) from None


def _is_cached(name: str, revision: str | None, files: Sequence[str] = _WHOLE) -> bool:
    import huggingface_hub as hub

    found = (hub.try_to_load_from_cache(name, file, revision=revision) for file in files)
    return all(isinstance(path, str) for path in found)


def _answers(name: str, revision: str | None) -> bool:
    """Without a network, a download would retry for a minute or more. So ask once, briefly."""
    import huggingface_hub as hub

    try:
        url = hub.hf_hub_url(name, CONFIG, revision=revision)
        hub.get_hf_file_metadata(url, timeout=_SECONDS_TO_ANSWER)
    except Exception:
        if _is_cached(name, revision, [CONFIG, TOKENIZER, WEIGHTS]):
            return False
        raise
    return True


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    import huggingface_hub as hub

    try:
        yield
    except KerasSamError:
        raise
    except Exception as error:  # The client, its HTTP library and the disk each have their own.
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        if isinstance(error, hub.errors.OfflineModeIsEnabled):
            cause = "HF_HUB_OFFLINE is set"
        raise EncoderUnavailable(
            f'The encoder "{name}" is neither a folder nor in the cache, and cannot be downloaded: '
            f"{cause}. Check the name and the network, or fetch it elsewhere and name the folder."
        ) from error


def _bar(shown: bool) -> Any:
    """The client's progress bar as ours, which obeys `verbose`."""
    from huggingface_hub.utils import tqdm

    class Hidden(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})

    class Shown(Hidden):
        def __init__(self, *, total: int | None = None, initial: int = 0, **_: Any) -> None:
            super().__init__()
            self._progress = Progress("Downloading", total and (total - initial) // 1000, "kB")

        def update(self, n: float = 1) -> None:
            self._progress.advance(round(n / 1000))

        def __exit__(self, *_: object) -> None:
            self._progress.close()

    return Shown if shown else Hidden
