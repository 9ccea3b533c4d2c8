"""featurestore ingest cloze"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import featurestore
from featurestore.commands import ingest_options as shared
from featurestore.commands.options import CorpusOption, DataOption, DbOption, JsonOption, pairs

Texts = list[str] | None


def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Files, folders or archives. With none, only the scoring changes."),
    ] = None,
    corpus: CorpusOption = None,
    column: shared.ColumnOption = None,
    separator: Annotated[
        str | None, Option(help="Between the answers, where one cell lists them all.")
    ] = None,
    wide: Annotated[
        bool,
        Option("--wide", help="A row a participant, a column an item. Not needed for Qualtrics."),
    ] = False,
    questions: Annotated[
        str | None, Option(metavar="PATTERN", help="The headers of the columns that are items.")
    ] = None,
    missing: Annotated[Texts, Option(help="A cell that stands for no answer, such as NA.")] = None,
    items: Annotated[
        Path | None, Option(help="A table of the items: their words, and their ids or lists.")
    ] = None,
    item_column: Annotated[
        Texts, Option(metavar="ROLE=HEADER", help="As --column, for the table of items.")
    ] = None,
    last_word: Annotated[
        bool, Option("--last-word", help="Each item is the last word of its text.")
    ] = False,
    pool: Annotated[
        bool, Option("--pool", help="Words that follow the same context share their answers.")
    ] = False,
    leave_out: Annotated[
        Texts, Option(metavar="TEXT:NUMBER", help="An item not to read, as the file numbers it.")
    ] = None,
    align: shared.AlignOption = "numbers",
    number_from: shared.NumberFromOption = None,
    exception: shared.ExceptOption = None,
    unaccented: shared.UnaccentedOption = False,
    text_id: shared.TextIdOption = None,
    extract: shared.ExtractOption = None,
    substitute: shared.SubstituteOption = None,
    require: Annotated[
        Texts,
        Option(metavar="CONDITION", help='A check on participants: "Q3=blue", "Progress>=90".'),
    ] = None,
    max_failures: Annotated[int, Option(help="How many checks a participant may fail.")] = 0,
    keep_repeats: Annotated[
        bool, Option("--keep-repeats", help="Count a participant's second answer to an item too.")
    ] = False,
    replace: Annotated[
        bool, Option("--replace", help="Drop the answers from the corpus's other cloze files.")
    ] = False,
    exclude_participant: Annotated[
        Texts, Option(help="Someone whose answers are not scored.")
    ] = None,
    corrections: Annotated[
        Path | None, Option(help="Spelling corrections: a table of typed and correction.")
    ] = None,
    fold_accents: Annotated[
        bool | None, Option("--fold-accents/--keep-accents", help="Ignore accents. Default: keep.")
    ] = None,
    several_words: Annotated[
        str | None,
        Option(
            help="Score a longer answer's first word (default), the whole, or drop it.",
            metavar="first|whole|drop",
        ),
    ] = None,
    min_answers: Annotated[
        int | None, Option(help="With fewer answers, a word gets only cloze_n. Default: 1.")
    ] = None,
    pseudocount: Annotated[
        float | None, Option(help="k in the surprisal of (c + k) / (N + kV). Default: 1.")
    ] = None,
    vocabulary: Annotated[float | None, Option(help="V in that formula. Default: 200.")] = None,
    logit_clip: Annotated[
        float | None, Option(help="a, where the logit clips to [a/N, 1 - a/N]. Default: 1.")
    ] = None,
    include: shared.IncludeOption = None,
    encoding: shared.EncodingOption = None,
    delimiter: shared.DelimiterOption = None,
    sheet: shared.SheetOption = None,
    header: shared.HeaderOption = None,
    dry_run: shared.DryRunOption = False,
    db: DbOption = None,
    data: DataOption = None,
    json: JsonOption = False,
) -> None:
    """Add cloze answers: one a row, counted, in joined lists, or as Qualtrics exports them."""
    outcome = featurestore.ingest_cloze(
        files or (),
        corpus=corpus,
        columns=pairs("--column", column),
        separator=separator,
        wide=wide,
        questions=questions,
        missing=missing or (),
        items=items,
        item_columns=pairs("--item-column", item_column),
        last_word=last_word,
        pool=pool,
        leave_out=leave_out or (),
        align=align,
        exceptions=exception or (),
        number_from=number_from,
        unaccented=unaccented,
        text_ids=pairs("--text-id", text_id),
        extract=pairs("--extract", extract),
        substitute=pairs("--substitute", substitute),
        require=require or (),
        max_failures=max_failures,
        keep_repeats=keep_repeats,
        replace=replace,
        exclude_participants=exclude_participant or None,
        corrections=corrections,
        fold_accents=fold_accents,
        several_words=several_words,
        min_answers=min_answers,
        pseudocount=pseudocount,
        vocabulary=vocabulary,
        logit_clip=logit_clip,
        include=include,
        encoding=encoding,
        delimiter=delimiter,
        sheet=sheet,
        header=header,
        dry_run=dry_run,
        db=db,
        data=data,
    )
    shared.print_ingest(outcome, dry_run, json)
