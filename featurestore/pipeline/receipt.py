"""Knowing that a build has nothing to do, without importing all that it takes to do something.

A build that went well leaves a receipt in the cache: each file and glob as it found them, and a
digest of the store's records. While all of that holds, each step would find itself up to date.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from featurestore.errors import FeaturestoreError
from featurestore.options import PathLike
from featurestore.store.base import findings, vetting
from featurestore.store.base.connection import exists
from featurestore.store.base.files import digest, replacing
from featurestore.store.base.location import cache_folder
from featurestore.store.reading import read

# Steps of other kinds also ask a model hub, a plugin, or a folder of results.
KINDS = {"ngrams", "text", "readings", "fixations", "cloze", "norms", "exclude", "sets"}
KINDS |= {"annotate.conllu", "score.ngram", "residualize"}

_PACKAGE = Path(__file__).parents[1]
_RECORDS = (
    *("steps", "resources", "corpora", "exclusions", "stored_features", "feature_sets"),
    *("text_sources", "reading_sources", "cloze_sources", "ngram_sources", "cloze_rules"),
    *("stored.recipes", "stored.recipe_steps"),
)


@dataclass(frozen=True)
class Receipt:
    """That of one request to build, on one store."""

    db: Path
    file: Path

    @classmethod
    def of(
        cls, db: Path, targets: Sequence[PathLike], counts: str | None, data: PathLike | None
    ) -> Self:
        request = [db, Path.cwd(), targets, counts, data or os.environ.get("FEATURESTORE_DATA")]
        return cls(db, cache_folder("builds", digest(request)))

    def holds(self) -> bool:
        """Whether the same build ran before, and nothing that it looked at has changed."""
        try:
            then = json.loads(self.file.read_bytes())
            state, found = then["state"], then["found"]
            if not all(findings.holds(*each) for each in found):
                return False
        except (OSError, ValueError, LookupError, TypeError, FeaturestoreError):
            return False  # if it is about the user's files, the build will say so
        return exists(self.db) and bool(state == self._state())

    def keep(self, found: findings.Findings) -> None:
        """Call it while they are still noted, so that a write by another program spoils them."""
        state = self._state()
        findings.forget(vetting.file_state, self.db)  # saving a run changes that, and no step
        if found.is_whole:
            with suppress(OSError), replacing(self.file) as temporary:
                temporary.write_text(json.dumps({"state": state, "found": [*found.found.items()]}))

    def _state(self) -> str:
        """Of the store's records, of the installed packages and of this one's code."""
        sums = (f"(SELECT sum(hash(hash(*COLUMNS(*)))) FROM {table})" for table in _RECORDS)
        with read(self.db) as connection:
            records = connection.execute(f"SELECT {', '.join(sums)}").fetchall()
        packages = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
        source = {str(path): path.stat().st_mtime_ns for path in _PACKAGE.rglob("*.py")}
        return digest([records, source, sorted(packages)])
