"""The whole of a smoothed model, as an ARPA file."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc

from featurestore.counts.sources import open_counts
from featurestore.options import Option, PathLike, takes
from featurestore.predictors.ngram.estimation import Estimator
from featurestore.predictors.ngram.model_file import CONVENTIONS_COMMENT
from featurestore.predictors.ngram.smoothing import CountsOptions, Smoothing
from featurestore.progress import progress
from featurestore.store.base.connection import Connection, scalar
from featurestore.store.base.files import replacing
from featurestore.store.reading import read
from featurestore.store.tables.ngrams import START_ID, id_columns

NEVER_LOG10 = -99  # ARPA's probability for <s>
BATCH_ROWS = 2**18


@dataclass(frozen=True)
class ArpaOptions(CountsOptions):
    output: Annotated[PathLike, Option("The file to write. A .gz name compresses it.")]


@takes(ArpaOptions)
def export_arpa(options: ArpaOptions) -> dict[str, Any]:
    """Write the model that `score_ngram` uses with these settings."""
    path = Path(options.output)
    with (
        read(options.db) as study,
        # The whole model is made at once, and would spill to disk many times its size.
        open_counts(study, options.counts, limited=False) as (connection, source),
        replacing(path) as temporary,
    ):
        settings = Smoothing.of(source, options)
        estimator = Estimator(connection, source, settings, only_wanted=False)
        estimator.run()
        connection.execute(f"INSERT INTO probabilities_1 VALUES ({START_ID}, 1e{NEVER_LOG10})")
        sizes = {
            k: scalar(connection, f"SELECT count(*) FROM probabilities_{k}")
            for k in range(1, settings.order + 1)
        }
        words = connection.sql(f"SELECT word FROM {source.table(1)} ORDER BY w1").to_arrow_table()
        with (
            gzip.open(temporary, "wb", 3) if path.suffix == ".gz" else temporary.open("wb") as file
        ):
            header = "".join(f"ngram {k}={size}\n" for k, size in sizes.items())
            file.write(f"{CONVENTIONS_COMMENT}{source.tokenization}\n\n\\data\\\n{header}".encode())
            for k, size in sizes.items():
                file.write(f"\n\\{k}-grams:\n".encode())
                _write_order(
                    connection, k, k < settings.order, size, words["word"].combine_chunks(), file
                )
            file.write(b"\n\\end\\\n")
    return {"output": str(path), "ngrams": sizes, "discounts": estimator.discounts}


def _write_order(
    connection: Connection, order: int, has_weights: bool, size: int, words: pa.Array, file: Any
) -> None:
    ids = id_columns(order)
    weight, joined = "''", ""
    if has_weights:
        weight = "coalesce(chr(9) || log10(weight)::FLOAT, '')"
        joined = f"LEFT JOIN weights_{order + 1} USING ({ids})"
    rows = connection.sql(f"""
        SELECT {ids}, log10(p)::FLOAT || chr(9) AS before, {weight} || chr(10) AS after
        FROM probabilities_{order} {joined} ORDER BY {ids}""")
    with progress(f"Writing {order}-grams", size) as advance:
        for batch in rows.to_arrow_reader(BATCH_ROWS):
            ngrams = pc.binary_join_element_wise(*map(words.take, batch.columns[:order]), " ")
            lines = pc.binary_join_element_wise(batch["before"], ngrams, batch["after"], "")
            whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")
            file.write(whole[0].as_buffer())
            advance(len(batch))
