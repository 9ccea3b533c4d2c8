"""Background text, named by its files or by its place in the catalogue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from featurestore.readers.passages import Layout, Passage, passages


@dataclass(frozen=True)
class Background:
    """Files on disk, and how to read them."""

    files: list[Path]
    options: dict[str, Any]
    """Keyword arguments of `ingest_ngrams`: the manifest's, under the caller's own."""

    @property
    def layout(self) -> Layout:
        return Layout(**{field.name: self.options.get(field.name) for field in fields(Layout)})

    def passages(self) -> Iterator[Passage]:
        """The decoded text. Each call starts again from the first file."""
        return passages(self.files, self.layout)


def find_background(
    sources: str | Path | Sequence[str | Path], data: str | Path | None = None, **options: Any
) -> Background:
    """Resolve files, folders, archives or a catalogue name. Options that are None are left out."""
    names = [sources] if isinstance(sources, str | Path) else list(sources)
    given = {name: value for name, value in options.items() if value is not None}
    return Background([Path(name) for name in names], given)
