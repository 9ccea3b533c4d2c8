"""Remembering that a store was looked over, until another program changes the file.

A file is *safe* once it is known to redefine no built-in function. It is *settled* if, besides,
its copied features are known to be current. That is kept in the cache, for later commands.
"""

from contextlib import suppress
from pathlib import Path

from featurestore import __version__
from featurestore.store.base.files import digest
from featurestore.store.base.location import beside, cache_folder

_safe: dict[Path, str] = {}
_settled: dict[Path, str] = {}


def is_safe(path: Path) -> bool:
    """Whether the file is as it was when it was last found safe."""
    return _safe.get(path, "") == file_state(path) or is_settled(path)


def is_settled(path: Path) -> bool:
    """Whether the file is as it was when it was last found settled."""
    state = file_state(path)
    if _settled.get(path, "") != state:
        with suppress(OSError, ValueError):
            _settled[path] = _record(path).read_text()
    return _settled.get(path, "") == state


def mark_safe(path: Path) -> None:
    """Call it while connected, so that nobody else can write."""
    _safe[path] = file_state(path) or ""


def mark_settled(path: Path) -> None:
    """Likewise. Without a cache to write to, the next command only has to look again."""
    if state := file_state(path):
        _settled[path] = state
        with suppress(OSError):
            _record(path).parent.mkdir(parents=True, exist_ok=True)
            _record(path).write_text(state)


def _record(path: Path) -> Path:
    return cache_folder("stores", digest(path))


def file_state(path: Path) -> str | None:
    """None for a file with a log, which can change while the file doesn't."""
    if beside(path, "wal").exists():
        return None
    status = path.stat()
    return digest(
        [__version__, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    )
