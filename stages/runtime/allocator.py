"""Whether freed memory stays in the process."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -3, -4, -8


def keep_freed_memory(of_any_size: bool = False) -> None:
    """Make glibc keep freed memory. glibc hands each large temporary back to the kernel, then
    faults its pages in again.

    Keeping even the largest suits steps and tiles that all need much the same sizes.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(M_TRIM_THRESHOLD, -1 if of_any_size else 2**28)
        if of_any_size:
            libc.mallopt(M_MMAP_MAX, 0)
            libc.mallopt(M_ARENA_MAX, 1)  # Or each thread would keep that much of its own.


def release_freed_memory() -> None:
    """Give freed memory back to the system.

    Tiles differ in size, so what one has freed lies in pieces that the next may not fit.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
