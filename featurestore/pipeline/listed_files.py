"""Which files in the store a recipe's sections would no longer read."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from featurestore.ingest.sources import InputFile, read_sources
from featurestore.store.base.location import as_paths
from featurestore.store.tables.file_rows import StoredFile, plain_path


@dataclass
class ListedFiles:
    """The files of a recipe's sections for one corpus and one kind of data."""

    store: Path
    folder: Path  # the recipe's
    calls: Sequence[Mapping[str, Any]]  # the sections' arguments
    patterns: Sequence[str]

    @cached_property
    def _named(self) -> set[str]:
        return {plain_path(p.resolve()) for c in self.calls for p in as_paths(c.get("files", ()))}

    @cached_property
    def _sources(self) -> list[InputFile]:
        """This reads every file, and every member of a folder or an archive."""
        return [
            source
            for call in self.calls
            for source, _ in read_sources(
                as_paths(call.get("files", ())), self.store, call.get("include"), call.get("sheet")
            )
        ]

    def _places(self, file: StoredFile) -> set[str]:
        """Where it was read, and where it would be had the whole study been moved."""
        moved = (self.store.parent / file.source).resolve()
        return {plain_path(place) for place in (file.path, moved) if file.path}

    def has(self, file: StoredFile) -> bool:
        """Whether the sections read this file, or a copy of it."""
        places = self._places(file)
        return bool(places & self._named) or any(
            plain_path(source.path) in places or source.sha256 == file.sha256
            for source in self._sources
        )

    def has_changed(self, file: StoredFile) -> bool:
        """Whether the sections read something else in place of this file."""
        return file.sha256 not in {source.sha256 for source in self._sources}

    def lost(self, file: StoredFile) -> bool:
        """Whether the sections would read the file, had it not been deleted."""
        return any(
            not _is_there(place) and any(self._covers(pattern, place) for pattern in self.patterns)
            for place in map(Path, self._places(file))
        )

    def _covers(self, pattern: str, place: Path) -> bool:
        path = self.folder / Path(pattern).expanduser()
        if path.exists():
            return place.is_relative_to(path.resolve())
        fixed = next(parent for parent in path.parents if parent.exists())
        whole = Path(glob.escape(str(fixed.resolve())), plain_path(path.relative_to(fixed)))
        if "**" in whole.parts:
            return fnmatchcase(place.as_posix(), whole.as_posix().replace("**/", "*"))
        return any(each.match(str(whole)) for each in (place, *place.parents))


def _is_there(place: Path) -> bool:
    """Packed or not, or perhaps inside an archive."""
    alike = place.parent.glob(f"{glob.escape(place.name)}*")
    return str(place) in map(plain_path, alike) or any(parent.is_file() for parent in place.parents)
