"""Counting text on one machine, in stages that each leave their results in the work folder."""

import json
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featurestore.counts.engine.budget import Budget, check_disk, disk_needed, size_text
from featurestore.counts.engine.chunks import Chunks, load_array
from featurestore.counts.engine.coding import Coding, word_counts, write_chunks
from featurestore.counts.engine.partitions import (
    Partitioning,
    cut_runs,
    read_partition,
    run_offsets,
    window_batch,
    window_schema,
    write_run,
)
from featurestore.counts.engine.queries import counting_queries, final_query
from featurestore.counts.engine.sorting import can_sort, sorted_counts
from featurestore.counts.engine.workspace import BATCH_ROWS, Workspace
from featurestore.counts.vocabulary import rank_words
from featurestore.progress import note, progress
from featurestore.readers.language.passages import Passage
from featurestore.store.base.files import replacing

RUN_BYTES_PER_TOKEN = 32
RUN_TOKENS_PER_PARTITION = 4_000  # keeps each read from a run long
PARTITIONS_PER_CUT = 32


def count_text(
    passages: Iterable[Passage],
    coding: Coding,
    min_word_count: int,
    workspace: Workspace,
    budget: Budget,
    expected_tokens: float,
) -> None:
    """Leave the vocabulary and the counts of each order in the workspace."""
    ids, plan = workspace.folder / "ids", workspace.folder / "runs.json"
    if not plan.exists():
        chunks = Chunks(ids)
        with progress("Reading", expected_tokens) as advance:
            write_chunks(passages, coding, chunks, budget, advance)
        counts = word_counts(map(load_array, chunks.paths), len(chunks.vocabulary))
        ranking = rank_words(chunks.vocabulary.words, counts, min_word_count)
        workspace.save_words(ranking.table)
        with replacing(ids / "ranks.npy") as temporary:
            np.save(temporary, ranking.new_ids)
        partitions = Partitioning.of(ranking.table["n"].to_numpy()).size
        with replacing(plan) as temporary:
            temporary.write_text(json.dumps(_group_chunks(chunks.paths, partitions, budget)))
        del chunks, ranking

    if coding.order > 1:
        counts = pq.read_table(workspace.words, columns=["n"])["n"].to_numpy()
        needed = disk_needed(counts.sum(), coding.order)
        if not 0.8 < counts.sum() / max(expected_tokens, 1) < 1.25 and needed > 1e9:
            note(f"Now that the text is read: counting needs about {size_text(needed)} of disk")
        check_disk(workspace.folder, needed)
        partitioning = Partitioning.of(counts)
        groups = [[ids / name for name in group] for group in json.loads(plan.read_bytes())]
        runs = _write_runs(groups, coding.order, partitioning, workspace, budget)
        shutil.rmtree(ids, ignore_errors=True)
        _count_partitions(runs, coding.order, partitioning, workspace, budget)


def _group_chunks(chunks: Sequence[Path], partitions: int, budget: Budget) -> list[list[str]]:
    affordable = budget.data_bytes / budget.threads / RUN_BYTES_PER_TOKEN
    run_tokens = min(affordable, partitions * RUN_TOKENS_PER_PARTITION)
    groups: list[list[str]] = []
    room = 0.0
    for chunk in chunks:
        tokens = chunk.stat().st_size / 4
        if tokens > room:
            groups.append([])
            room = run_tokens
        groups[-1].append(chunk.name)
        room -= tokens
    return groups


def _write_runs(
    groups: Sequence[Sequence[Path]],
    order: int,
    partitioning: Partitioning,
    workspace: Workspace,
    budget: Budget,
) -> list[Path]:
    runs = [workspace.folder / "windows" / f"{number:06}.bin" for number in range(len(groups))]
    missing = [number for number, run in enumerate(runs) if not run.exists()]
    if missing:
        new_ids = np.load(workspace.folder / "ids" / "ranks.npy")

        def write(number: int) -> None:
            stream = np.concatenate([new_ids.take(load_array(chunk)) for chunk in groups[number]])
            write_run(stream, order, partitioning, runs[number])
            for chunk in groups[number]:
                chunk.unlink()

        with progress("Partitioning", len(missing)) as advance:
            for _ in budget.map(write, missing):
                advance(1)
    return runs


def _count_partitions(
    runs: Sequence[Path],
    order: int,
    partitioning: Partitioning,
    workspace: Workspace,
    budget: Budget,
) -> None:
    offsets = run_offsets(runs, partitioning.size)
    sizes = np.diff(offsets.sum(axis=0)).tolist() if runs else []

    def count(number: int) -> None:
        # The bigrams are written last, so they show that a partition is done.
        if workspace.part(2, number).exists():
            return
        windows = read_partition(runs, offsets, order, number)
        memory = budget.data_bytes / budget.threads
        if can_sort(sizes[number], order, len(partitioning.first), memory):
            for k, counts in sorted_counts(np.concatenate(list(windows))):
                workspace.save_part(k, number, counts.to_reader())
            return
        # A very common pair, such as `. </s>`, can't be divided. DuckDB spills it to disk.
        with workspace.scratch(budget, number) as scratch:
            batches = map(window_batch, windows)
            reader = pa.RecordBatchReader.from_batches(window_schema(order), batches)
            scratch.register("windows", reader)
            for name, query in counting_queries(order).items():
                scratch.execute(f"CREATE TEMP TABLE {name} AS {query}")
            for k in range(order, 1, -1):
                rows = scratch.sql(final_query(k)).to_arrow_reader(BATCH_ROWS)
                workspace.save_part(k, number, rows)

    # From the last partition back, so that the runs can shrink as the counts grow.
    numbers = range(len(sizes))[::-1]
    with progress("Counting", len(sizes)) as advance:
        for number, _ in zip(numbers, budget.map(count, numbers), strict=True):
            if number % PARTITIONS_PER_CUT == 0:
                cut_runs(runs, offsets, order, number)
            advance(1)
