"""When the C allocator hands memory back to the system. Only glibc's is steered."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # glibc's numbers for these options
_MEGABYTE = 1 << 20
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_asked = False


def reuse_freed_memory() -> None:
    """Each step frees tens of megabytes, which glibc returns to the system and the next step must
    fault in again. This changes the whole process, so only the command does it."""
    global _asked
    _asked = True
    keep_reusing_memory()


def keep_reusing_memory() -> None:
    """Renew `reuse_freed_memory` after something has undone it. A host's process is left alone."""
    if _GLIBC and _asked:
        for option, megabytes in ((_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 256), (_TOP_PAD, 64)):
            _GLIBC.mallopt(option, megabytes * _MEGABYTE)


def return_freed_memory() -> None:
    """For the end of a stage, since the next one may have no use for blocks of those sizes."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
