"""Outputs that appear whole or not at all, and never replace anything by accident."""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from keras_sam.errors import KerasSamError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS.


def check_output(
    path: str | Path, *, overwrite: bool, folder: bool = False, marker: str | None = None
) -> None:
    """Refuse now an output that could not be written later.

    A folder with anything in it is replaced only if it holds the file named `marker`.
    """
    with _writing(path):
        target = Path(path).resolve()
        parent = next(above for above in (*target.parents, target) if above.exists())
        if not parent.is_dir():
            raise KerasSamError(f"Cannot write {path}: {parent} is a file. Choose another path.")
        if not os.access(parent, os.W_OK | os.X_OK):
            raise KerasSamError(f"Cannot write {path}: {parent} is read-only. Choose another path.")
        if not target.exists():
            return
        if not (target.is_dir() if folder else target.is_file()):
            kind = "a folder" if folder else "an ordinary file"
            raise KerasSamError(f"{path} exists and is not {kind}. Choose another path.")
        if os.path.ismount(target):
            raise KerasSamError(f"{path} is a mount point. Choose a new folder inside it.")
        if folder and not any(target.iterdir()):
            return
        if folder and not (marker and (target / marker).exists()):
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
    with _staged(path, overwrite=overwrite, folder=False, marker=None) as draft:
        yield draft


@contextmanager
def atomic_folder(path: str | Path, *, overwrite: bool, marker: str | None) -> Iterator[Path]:
    """Yield a hidden empty folder, which becomes `path` if the block succeeds."""
    with _staged(path, overwrite=overwrite, folder=True, marker=marker) as draft:
        yield draft


@contextmanager
def _staged(
    path: str | Path, *, overwrite: bool, folder: bool, marker: str | None
) -> Iterator[Path]:
    def check() -> None:
        check_output(path, overwrite=overwrite, folder=folder, marker=marker)

    check()
    target = Path(path).resolve()
    # Fixed names are safe under the lock, and let the next run find what a killed one left.
    draft = target.with_name(f".{target.name}.partial{target.suffix}")
    previous = target.with_name(f".{target.name}.previous")
    with _claim(target, path):
        try:
            with _writing(path):
                _recover(target, draft, previous)
                check()
                if folder:
                    draft.mkdir()
            with _full_disk(path):
                yield draft
            check()  # Hours may have passed.
            with _writing(path):
                _flush(draft)
                _publish(draft, target, previous)
        finally:
            with suppress(OSError):
                _recover(target, draft, previous)


def _recover(target: Path, draft: Path, previous: Path) -> None:
    if previous.exists() and not target.exists():
        previous.rename(target)
    for leftover in (draft, previous):
        if leftover.is_dir() and not leftover.is_symlink():
            shutil.rmtree(leftover)
        else:
            leftover.unlink(missing_ok=True)


def _publish(draft: Path, target: Path, previous: Path) -> None:
    if target.exists():
        shutil.copymode(target, draft)
    if not target.is_dir():
        draft.replace(target)
    elif not _exchange(draft, target):
        target.rename(previous)
        draft.rename(target)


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
    for file in draft.rglob("*") if draft.is_dir() else [draft]:
        if file.is_file() and os.access(file, os.W_OK):
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())


@contextmanager
def _claim(target: Path, shown: str | Path) -> Iterator[None]:
    """Hold a lock on the name, which the system releases if the process dies."""
    lock = target.with_name(f".{target.name}.lock")
    with _writing(shown):
        target.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
    if not _acquire(descriptor, lock):
        os.close(descriptor)
        raise KerasSamError(
            f"{shown} is being written by another run. Wait for it to end, or choose another path."
        )
    try:
        yield
    finally:
        # POSIX must unlink while it holds the lock; Windows cannot unlink an open file.
        if sys.platform == "win32":
            os.close(descriptor)
        with suppress(OSError):
            lock.unlink()
        if sys.platform != "win32":
            os.close(descriptor)


def _acquire(descriptor: int, lock: Path) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have unlinked the file after we opened it.
        return os.path.samestat(os.fstat(descriptor), lock.stat())
    except OSError as error:
        # Some network file systems have no locks, which is no reason to refuse all output.
        return error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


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
