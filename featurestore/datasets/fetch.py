"""Finding a data set's files: in the user's data folder, in the cache, or by download."""

import gzip
import hashlib
import os
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

from featurestore.datasets.manifest import DataFile, Manifest
from featurestore.errors import FeaturestoreError
from featurestore.options import PathLike
from featurestore.progress import note, warn
from featurestore.store.base.files import checksum
from featurestore.store.base.location import cache_folder


def data_folder(data: PathLike | None) -> Path | None:
    """The folder of --data or FEATURESTORE_DATA, if there is one."""
    given = data or os.environ.get("FEATURESTORE_DATA")
    if given and not Path(given).expanduser().is_dir():
        raise FeaturestoreError(
            f"--data {given} is not a folder. Give one that holds the data sets."
        )
    return Path(given).expanduser() if given else None


def declared(manifest: Manifest, pattern: str) -> list[DataFile]:
    """The manifest's files that have this name, or match it as a glob."""
    return [f for f in manifest.files if f.name == pattern or fnmatchcase(f.name, pattern)]


def fetch_files(manifest: Manifest, pattern: str = "*", data: PathLike | None = None) -> list[Path]:
    """The matching files, on disk and checked. Optional ones that can't be had are left out."""
    found = (_fetch(manifest, file, data_folder(data)) for file in declared(manifest, pattern))
    return [path for path in found if path]


def _fetch(manifest: Manifest, file: DataFile, data: Path | None) -> Path | None:
    if data:
        for path in (data / manifest.name / file.name, data / manifest.name / f"{file.name}.gz"):
            if path.is_file():
                _check_own_copy(file, path)
                return path

    cached = cache_folder("data", manifest.name, file.name)
    # A file with no published checksum is held to the one that it had when first downloaded.
    first_seen = cached.with_name(f"{cached.name}.sha256")
    expected = file.sha256 or (first_seen.read_text() if first_seen.exists() else None)
    if cached.is_file():
        if expected is None or checksum(cached) == expected:
            return cached
        warn(f"{cached} has the wrong checksum, so it is downloaded again.")
    # Who keeps the data set in their own folder wants no download of its extras.
    if file.optional and data and (data / manifest.name).is_dir():
        return None

    from featurestore.datasets.download import DownloadError, download

    try:
        if file.url is None:
            raise DownloadError("it has no public address")
        download(file.url, cached, expected)
    except DownloadError as error:
        if file.optional:
            note(f"Going on without {file.name}, which is optional: {error}.")
            return None
        place = Path(data or "DIR", manifest.name, file.name)
        raise FeaturestoreError(
            f"{file.name} of {manifest.name} can't be downloaded: {error}.\n"
            f"Get {file.url or 'it from its publishers'}, save it as {place}, "
            f"and run the command again with --data {data or 'DIR'}."
        ) from error
    if expected is None:
        first_seen.write_text(checksum(cached))
    return cached


def _check_own_copy(file: DataFile, path: Path) -> None:
    """The user chose this copy, so a difference is a warning; the step records its checksum."""
    if file.sha256 is None:
        return
    if path.name == Path(file.name).name:
        found = checksum(path)
    else:
        try:
            with gzip.open(path) as stream:
                found = hashlib.file_digest(stream, "sha256").hexdigest()
        except (OSError, EOFError, zlib.error) as error:
            raise FeaturestoreError(f"{path} is damaged ({error}). Copy it again.") from error
    if found != file.sha256:
        warn(
            f"{path} is not the published file: its checksum is {found[:12]}…, not "
            f"{file.sha256[:12]}…. It is used as it is, so results may differ from published ones."
        )
