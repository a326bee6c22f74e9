"""Keeping the C allocator from handing memory back between training steps."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # glibc's numbers for these options
_MEGABYTE = 1 << 20


def reuse_freed_memory() -> None:
    """Each step frees tens of megabytes, which glibc returns to the system and the next step must
    fault in again. This changes the whole process, so it is done only before real work."""
    if platform.libc_ver()[0] != "glibc":
        return
    set_option = ctypes.CDLL(None).mallopt
    for option, megabytes in ((_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 256), (_TOP_PAD, 64)):
        set_option(option, megabytes * _MEGABYTE)
