"""Returning freed memory to the operating system. glibc otherwise retains each thread's peak allocation."""

import ctypes
import platform
import threading
import time

TRIM_SECONDS = 2
MAX_ARENAS = 2
_M_ARENA_MAX = -8  # from malloc.h


def start_heap_trimming() -> None:
    """Limit the number of malloc arenas, and release free pages periodically. Does nothing without glibc."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, MAX_ARENAS)

    def trim_periodically() -> None:
        while True:
            time.sleep(TRIM_SECONDS)
            libc.malloc_trim(0)

    threading.Thread(target=trim_periodically, daemon=True).start()
