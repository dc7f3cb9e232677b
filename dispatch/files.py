"""File operations whose details differ between operating systems."""

import os
from pathlib import Path


def sync_to_disk(path: Path) -> None:
    """Flush a file or a directory. Raises `OSError`."""
    is_directory = path.is_dir()
    if is_directory and os.name != "posix":
        return  # Windows cannot open a directory
    descriptor = os.open(path, os.O_RDONLY if is_directory else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
