"""Outputs that appear whole or not at all, and never replace anything by accident."""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from keras_sam.errors import KerasSamError
from keras_sam.progress import note

# Lists the files that we wrote in a folder, as relative paths: none, if the folder is not ours.
OwnFiles = Callable[[Path], Collection[str]]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS.


def check_output(
    path: str | Path, *, overwrite: bool, own: OwnFiles | None = None, cache: Path | None = None
) -> None:
    """Refuse now an output that could not be written later.

    With `own` the output is a folder, which must be empty, or one of ours. `cache` may lie in it.
    """
    with _writing(path):
        target = Path(path).resolve()
        parent = next(above for above in (*target.parents, target) if above.exists())
        if not parent.is_dir():
            raise KerasSamError(f"Cannot write {path}: {parent} is a file. Choose another path.")
        if not os.access(parent, os.W_OK | os.X_OK):
            raise KerasSamError(f"Cannot write {path}: {parent} is read-only. Choose another path.")
        if cache and cache.resolve() == target:
            raise KerasSamError(f"The cache needs a folder of its own, such as {path}/cache.")
        if not target.exists():
            return
        if not (target.is_dir() if own else target.is_file()):
            kind = "a folder" if own else "an ordinary file"
            raise KerasSamError(f"{path} exists and is not {kind}. Choose another path.")
        if os.path.ismount(target):
            raise KerasSamError(f"{path} is a mount point. Choose a new folder inside it.")
        if own and all(cache and cache.resolve().is_relative_to(it) for it in target.iterdir()):
            return
        if own and not own(target):
            raise KerasSamError(
                f"{path} already exists and holds other files, so even --overwrite will not "
                "replace it. Choose a new or empty folder."
            )
        if not overwrite:
            raise KerasSamError(
                f"{path} already exists. Choose another path, or pass --overwrite "
                "(overwrite=True in Python) to replace it."
            )


@contextmanager
def atomic_file(path: str | Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which becomes `path` if the block succeeds."""
    with _staged(path, lambda: check_output(path, overwrite=overwrite)) as draft:
        yield draft


@contextmanager
def atomic_folder(
    path: str | Path, *, overwrite: bool, own: OwnFiles, cache: Path | None = None
) -> Iterator[Path]:
    """Yield a hidden empty folder, which becomes `path` if the block succeeds.

    Whatever an earlier folder holds besides its `own` files stays there.
    """

    def check() -> None:
        check_output(path, overwrite=overwrite, own=own, cache=cache)

    with _staged(path, check, own) as draft:
        with _writing(path):
            draft.mkdir()
        yield draft


def name_of(folder: Path) -> str:
    """Also of ".". A link keeps its own name, which stays the same when it is repointed."""
    return Path(os.path.normpath(folder.absolute())).name


def cached(path: Path, what: str, write: Callable[[Path], object]) -> Path:
    """`path`, once `write` has made that file or folder there, now or in an earlier run.

    An entry that has lost bytes is made again. A run that needs an entry in the making waits.
    """
    seal, draft = _beside(path, "size"), _beside(path, f"partial{path.suffix}")
    with _claim(path, path, wait=True):
        if path.exists() and seal.exists() and seal.read_bytes() == _size(path):
            note(f"Using {what} cached in {path}.")
            return path
        if path.exists():
            note(f"{path} is damaged, so it is made again.")
        _remove(path, draft)
        try:
            with _full_disk(path):
                write(draft)
                _flush(draft)
                seal.write_bytes(_size(draft))
            return draft.rename(path)
        finally:
            _remove(draft)


@contextmanager
def _staged(
    path: str | Path, check: Callable[[], None], own: OwnFiles = lambda _: ()
) -> Iterator[Path]:
    check()
    target = Path(path).resolve()
    # Fixed names are safe under the lock, and let the next run find what a killed one left.
    draft, previous = _beside(target, f"partial{target.suffix}"), _beside(target, "previous")
    with _claim(target, path):
        try:
            with _writing(path):
                _recover(target, draft, previous, own)
                check()
            with _full_disk(path):
                yield draft
            check()  # Hours may have passed.
            with _writing(path):
                _flush(draft)
                _publish(draft, target, previous)
        finally:
            with suppress(OSError):
                _recover(target, draft, previous, own)


def _publish(draft: Path, target: Path, previous: Path) -> None:
    """Only `previous` ever holds an earlier folder, so a draft is always safe to remove."""
    if target.exists():
        shutil.copymode(target, draft)
    if not target.is_dir():
        draft.replace(target)
    elif not _exchange(draft.rename(previous), target):
        previous.rename(draft)
        target.rename(previous)
        draft.rename(target)


def _recover(target: Path, draft: Path, previous: Path, own: OwnFiles) -> None:
    _remove(draft)
    if previous.exists() and not target.exists():
        previous.rename(target)
    elif previous.exists():
        _move_others(previous, target, {previous / name for name in own(previous)})
        _remove(previous.rename(draft))


def _move_others(source: Path, target: Path, ours: set[Path]) -> None:
    for child in list(source.iterdir()):
        place = target / child.name
        if child.is_dir() and not child.is_symlink():
            if place.is_dir() or any(child in each.parents for each in ours):
                _move_others(child, place, ours)
                continue
        elif child in ours:
            continue
        while os.path.lexists(place):  # The new output has taken the name.
            place = place.with_name(f"{place.name}.kept")
        target.mkdir(parents=True, exist_ok=True)
        child.rename(place)


def _remove(*paths: Path) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f".{path.name}.{ending}")


def _files(path: Path) -> list[Path]:
    return [each for each in (path, *path.rglob("*")) if each.is_file()]


def _size(path: Path) -> bytes:
    return str(sorted(file.stat().st_size for file in _files(path))).encode()


def _exchange(first: Path, second: Path) -> bool:
    """Swap two names in one step. False where the system or the file system cannot."""
    if sys.platform == "win32":
        return False
    libc = ctypes.CDLL(None)
    if hasattr(libc, "renameat2"):
        return not libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _SWAP)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(bytes(first), bytes(second), _SWAP)


def _flush(draft: Path) -> None:
    """Put the contents on the disk before the name points to them."""
    for file in _files(draft):
        if os.access(file, os.W_OK):
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())


@contextmanager
def _claim(target: Path, shown: str | Path, wait: bool = False) -> Iterator[None]:
    """Hold a lock on the name, which the system releases if the process dies."""
    from filelock import FileLock, Timeout

    file = _beside(target, "lock")
    with ExitStack() as stack:
        with _writing(shown):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(file, timeout=0))
            except Timeout:
                if not wait:
                    raise KerasSamError(
                        f"{shown} is being written by another run. Wait for it to end, or choose "
                        "another path."
                    ) from None
                note(f"Waiting for another run to finish {shown}.")
                stack.enter_context(FileLock(file))
        if sys.platform != "win32":  # There filelock removes it.
            stack.callback(file.unlink, missing_ok=True)
        yield


@contextmanager
def _full_disk(path: str | Path) -> Iterator[None]:
    try:
        yield
    except KerasSamError:
        raise
    except Exception as error:
        # TensorFlow and HDF5 raise their own types, with the system's words inside.
        if not any(os.strerror(code) in str(error) for code in _NO_ROOM):
            raise
        raise KerasSamError(
            f"Cannot write {path}: the disk is full. Anything that was there before is unchanged. "
            "Free some space, or choose another path."
        ) from error


@contextmanager
def _writing(path: str | Path) -> Iterator[None]:
    try:
        with _full_disk(path):
            yield
    except OSError as error:
        reason = error.strerror or error
        raise KerasSamError(f"Cannot write {path}: {reason}. Choose another path.") from error
