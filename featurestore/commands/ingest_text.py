"""featurestore ingest text"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands import ingest_options as shared
from featurestore.commands.options import CorpusOption, DataOption, DbOption, JsonOption, pairs


def command(
    files: shared.FilesArgument,
    corpus: CorpusOption = None,
    language: shared.LanguageOption = None,
    format: Annotated[
        str | None, typer.Option(help="plain, table or conllu. Default: found from the file.")
    ] = None,
    column: shared.ColumnOption = None,
    sentences: Annotated[
        str, typer.Option(help="What ends a sentence: punctuation, lines, or none.")
    ] = "punctuation",
    keep_lines: Annotated[
        bool, typer.Option("--keep-lines", help="The file's lines are the lines of the display.")
    ] = False,
    wrap: Annotated[
        int | None,
        typer.Option(help="The file's lines are paragraphs, shown at this many characters a line."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="The published split of these texts, such as test.")
    ] = None,
    text_id: shared.TextIdOption = None,
    extract: shared.ExtractOption = None,
    substitute: shared.SubstituteOption = None,
    include: shared.IncludeOption = None,
    encoding: shared.EncodingOption = None,
    delimiter: shared.DelimiterOption = None,
    sheet: shared.SheetOption = None,
    header: shared.HeaderOption = None,
    discard: shared.DiscardOption = False,
    dry_run: shared.DryRunOption = False,
    db: DbOption = None,
    data: DataOption = None,
    json: JsonOption = False,
) -> None:
    """Add texts: plain files, tables with a text or a word a row, or CoNLL-U."""
    outcome = featurestore.ingest_text(
        files,
        corpus=corpus,
        language=language,
        format=format,
        columns=pairs("--column", column),
        sentences=sentences,
        keep_lines=keep_lines,
        wrap=wrap,
        split=split,
        text_ids=pairs("--text-id", text_id),
        extract=pairs("--extract", extract),
        substitute=pairs("--substitute", substitute),
        include=include,
        encoding=encoding,
        delimiter=delimiter,
        sheet=sheet,
        header=header,
        discard=discard,
        dry_run=dry_run,
        db=db,
        data=data,
    )
    shared.print_ingest(outcome, dry_run, json)
