"""featurestore ingest readings"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands import ingest_options as shared
from featurestore.commands.options import CorpusOption, DataOption, DbOption, JsonOption, pairs


def command(
    files: shared.FilesArgument,
    corpus: CorpusOption = None,
    language: shared.LanguageOption = None,
    column: shared.ColumnOption = None,
    measure: Annotated[
        list[str] | None, typer.Option(help="A column that is a measure under its own name.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="Another column to keep. Default: all of them.")
    ] = None,
    missing: Annotated[
        list[str] | None, typer.Option(help="A cell that means no value, such as -999.")
    ] = None,
    time_unit: Annotated[str, typer.Option(help="The unit of the durations: ms or s.")] = "ms",
    empty_is_zero: Annotated[
        bool, typer.Option("--empty-is-zero", help="A missing fixation time means no fixation.")
    ] = False,
    align: shared.AlignOption = "numbers",
    number_from: shared.NumberFromOption = None,
    exceptions: shared.ExceptOption = None,
    repeats: Annotated[
        str, typer.Option(help="For rows on one reader and word: first, last, mean or trials.")
    ] = "error",
    exclude: Annotated[
        list[str] | None,
        typer.Option(help='A SQL condition for rows to leave out, such as "gaze_ms < 80".'),
    ] = None,
    exclude_reader: Annotated[list[str] | None, typer.Option(help="A reader to leave out.")] = None,
    text_id: shared.TextIdOption = None,
    extract: shared.ExtractOption = None,
    substitute: shared.SubstituteOption = None,
    include: shared.IncludeOption = None,
    encoding: shared.EncodingOption = None,
    delimiter: shared.DelimiterOption = None,
    decimal: shared.DecimalOption = None,
    sheet: shared.SheetOption = None,
    header: shared.HeaderOption = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace trials that came from another file.")
    ] = False,
    discard: shared.DiscardOption = False,
    dry_run: shared.DryRunOption = False,
    db: DbOption = None,
    data: DataOption = None,
    json: JsonOption = False,
) -> None:
    """Add reading times: Data Viewer reports, Ibex and PCIbex results, or any table."""
    outcome = featurestore.ingest_readings(
        files,
        corpus=corpus,
        language=language,
        columns=pairs("--column", column),
        measures=measure or (),
        keep=keep,
        missing=missing or (),
        time_unit=time_unit,
        empty_is_zero=empty_is_zero,
        align=align,
        number_from=number_from,
        exceptions=exceptions or (),
        repeats=repeats,
        exclude=exclude,
        exclude_readers=exclude_reader,
        text_ids=pairs("--text-id", text_id),
        extract=pairs("--extract", extract),
        substitute=pairs("--substitute", substitute),
        include=include,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        sheet=sheet,
        header=header,
        replace=replace,
        discard=discard,
        dry_run=dry_run,
        db=db,
        data=data,
    )
    shared.print_ingest(outcome, dry_run, json)
