"""From files to fixations in boxes: all that can be done before the store is written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from featurestore.ingest.fixations import area_files, tables
from featurestore.ingest.fixations.areas import Screens, read_screens
from featurestore.ingest.fixations.assignment import assign
from featurestore.ingest.fixations.cleaning import cleaned
from featurestore.ingest.fixations.options import FixationOptions
from featurestore.ingest.fixations.scanpaths import Scanpaths, read_scanpaths
from featurestore.ingest.fixations.spelling import screens_of_texts, with_words
from featurestore.ingest.fixations.tables import Sheet
from featurestore.ingest.fixations.units import with_units
from featurestore.ingest.sources import InputFile, read_sources
from featurestore.readers.table import Table
from featurestore.readers.trackers.eyelink import without_samples


@dataclass(frozen=True)
class Recordings:
    """What the files hold."""

    sources: list[InputFile]
    sheets: list[Sheet]
    paths: Scanpaths  # its fixations have their boxes, and are cleaned
    screens: Screens


def read_recordings(
    files: Sequence[Path], areas: Sequence[Path], tokens: pl.DataFrame, options: FixationOptions
) -> Recordings:
    """`tokens` are the corpus's words, which stand in for areas or labels that are missing."""
    sources: list[InputFile] = []
    sheets: list[Sheet] = []
    own_areas: dict[int | None, Table] = {}
    for path in files:
        include = options.include or area_files.only(area_files.RECORDINGS, path)
        for source, file in read_sources(
            [path], options.db, include, options.sheet, without_samples
        ):
            table, own = tables.parse_fixations(file.read(), source.name, options)
            if own is not None:
                own_areas[len(sheets)] = own
            sources.append(source)
            sheets.append(tables.fixation_sheet(table, options))
    if not areas and not own_areas:  # the words' numbers then run through the whole text
        sheets = [
            replace(s, roles={r: h for r, h in s.roles.items() if r != "page"}) for s in sheets
        ]
    tables.show_roles(sheets)
    paths = read_scanpaths(sheets, options)

    if given := _area_sheets(areas, paths, options):
        screens = read_screens(paths, sheets, given, [None] * len(given), options)
    elif own_areas:
        plain = replace(options, columns=None)
        found = [tables.area_sheet(table, plain) for table in own_areas.values()]
        screens = read_screens(paths, sheets, found, [*own_areas], options)
    else:
        screens = screens_of_texts(paths, tokens, options.number_from)
    screens = with_words(screens, paths, tokens)
    screens = replace(screens, boxes=with_units(screens, tokens))
    rows, trials = assign(paths, screens, options.drift == "auto")
    paths = replace(paths, fixations=cleaned(rows, paths, screens.boxes, options))
    return Recordings(sources, sheets, paths, replace(screens, trials=trials))


def _area_sheets(areas: Sequence[Path], paths: Scanpaths, options: FixationOptions) -> list[Sheet]:
    texts, sheets = set(paths.trials["text_id"]), []
    for path in areas:
        include = area_files.only(area_files.AREA_FILES, path)
        for source, file in read_sources([path], options.db, include, None):
            table = tables.parse_areas(file.read(), source.name, options, texts)
            sheets.append(tables.area_sheet(table, options))
    tables.show_roles([sheet for sheet in sheets if [*sheet.roles] != [*sheet.roles.values()]])
    return sheets
