"""featurestore ingest norms"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import featurestore
from featurestore.commands import ingest_options as shared
from featurestore.commands.options import CorpusOption, DataOption, DbOption, JsonOption, pairs


def command(
    file: Annotated[Path, typer.Argument(help="A table with a word a row.")],
    name: Annotated[str, Option(help="The features are called NAME_HEADER, in the group NAME.")],
    by: Annotated[
        str | None, Option(help="type or token. Default: token if the rows have word numbers.")
    ] = None,
    corpus: CorpusOption = None,
    language: Annotated[
        str | None, Option(help="Of norms by type. Default: that of the corpus they fit best.")
    ] = None,
    column: shared.ColumnOption = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="HEADER[=ENDING]", help="A column to take. Default: all but the keys."),
    ] = None,
    unit: Annotated[
        list[str] | None, Option(metavar="HEADER=UNIT", help="The unit of a column.")
    ] = None,
    missing: Annotated[
        list[str] | None, Option(help="A further mark for a missing value, such as -99.")
    ] = None,
    repeated: Annotated[
        str | None,
        Option(
            help="For a word with several rows: take the first, or the mean.", metavar="first|mean"
        ),
    ] = None,
    align: shared.AlignOption = "numbers",
    number_from: shared.NumberFromOption = None,
    exception: shared.ExceptOption = None,
    unaccented: shared.UnaccentedOption = False,
    text_id: shared.TextIdOption = None,
    extract: shared.ExtractOption = None,
    substitute: shared.SubstituteOption = None,
    encoding: shared.EncodingOption = None,
    delimiter: shared.DelimiterOption = None,
    decimal: shared.DecimalOption = None,
    sheet: shared.SheetOption = None,
    header: shared.HeaderOption = None,
    dry_run: shared.DryRunOption = False,
    db: DbOption = None,
    data: DataOption = None,
    json: JsonOption = False,
) -> None:
    """Add a table's columns as features, by word type or by token."""
    outcome = featurestore.ingest_norms(
        file,
        name=name,
        by=by,
        corpus=corpus,
        language=language,
        columns=pairs("--column", column),
        keep=pairs("--keep", [kept if "=" in kept else f"{kept}=" for kept in keep or ()]),
        units=pairs("--unit", unit),
        missing=missing or (),
        repeated=repeated,
        align=align,
        exceptions=exception or (),
        number_from=number_from,
        unaccented=unaccented,
        text_ids=pairs("--text-id", text_id),
        extract=pairs("--extract", extract),
        substitute=pairs("--substitute", substitute),
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        sheet=sheet,
        header=header,
        dry_run=dry_run,
        db=db,
        data=data,
    )
    shared.print_ingest(outcome, dry_run, json)
