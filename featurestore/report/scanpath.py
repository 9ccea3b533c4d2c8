"""A picture of one trial: its words, its fixations in order, and their lines before and after."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from featurestore.errors import FeaturestoreError, choose
from featurestore.options import CorpusName, Db, Option, PathLike
from featurestore.presentation.figures import COLOURS, figure, marked_if, save_figure
from featurestore.readers.trackers.eyedoctor import OPEN_END
from featurestore.store.base.connection import Connection, arrow, records
from featurestore.store.reading import read
from featurestore.store.tables.corpora import get_corpus

WIDTH_INCHES = 10
LINE_CHARACTERS = 70  # where the screen's own lines are unknown
NO_LINE = "#777777"
_KEYS = {"reader": "reader", "trial": "trial", "text_id": "text", "page": "page"}


@dataclass(frozen=True)
class Trial:
    """What there is to draw."""

    about: dict[str, Any]  # its row of fixation_trials
    fixations: pl.DataFrame
    boxes: pl.DataFrame  # as word_boxes, with `word`
    measured: bool  # whether the boxes are the screen's own

    @property
    def title(self) -> str:
        return ", ".join(
            f"{name} {self.about[k][:30]}" for k, name in _KEYS.items() if self.about[k]
        )


def plot_scanpath(
    output: Annotated[PathLike, Option("The picture: .png, .svg or .pdf.")] = "scanpath.png",
    *,
    reader: Annotated[str | None, Option("Whose trial.")] = None,
    trial: Annotated[str | None, Option("Which trial. Default: the most doubtful.")] = None,
    text: Annotated[str | None, Option("The id of the text that it showed.")] = None,
    page: Annotated[str | None, Option("The screen, of a trial that took several.")] = None,
    corpus: CorpusName = None,
    db: Db = None,
) -> Path:
    """Draw a trial. Of several that fit, it is the one on whose lines the methods differ most."""
    with read(db) as connection:
        study = get_corpus(connection, corpus)
        found = read_trial(
            connection, study.corpus, reader=reader, trial=trial, text_id=text, page=page
        )
    save_figure(marked_if(study.simulated, scanpath_figure(found)), output)
    return Path(output)


def read_trial(connection: Connection, corpus: str, **wanted: str | None) -> Trial:
    """The most doubtful trial with this `reader`, `trial`, `text_id` and `page`, where given."""
    query = "FROM fixation_trials WHERE corpus = ? ORDER BY disagreement DESC, source, scanpath"
    trials = records(connection, query, [corpus])
    if not trials:
        raise FeaturestoreError(f"{corpus} has no fixations. Add them with `ingest fixations`.")
    for key, value in wanted.items():
        if value is not None:
            value = choose(_KEYS[key], str(value), {trial[key] or "" for trial in trials})
            trials = [trial for trial in trials if trial[key] == value]
    return _trial(connection, trials[0])


def trial_at(connection: Connection, corpus: str, source: str, scanpath: int) -> Trial:
    """The trial of this key."""
    query = "FROM fixation_trials WHERE corpus = ? AND source = ? AND scanpath = ?"
    return _trial(connection, records(connection, query, [corpus, source, scanpath])[0])


def _trial(connection: Connection, about: dict[str, Any]) -> Trial:
    corpus = about["corpus"]

    def rows(query: str, key: str) -> pl.DataFrame:
        return pl.DataFrame(arrow(connection, query, [corpus, about["source"], about[key]]))

    query = "FROM fixation_events WHERE corpus = ? AND source = ? AND scanpath = ?"
    fixations = rows(query, "scanpath").sort("fixation_no")
    boxes = rows(
        """
        SELECT boxes.*, string_agg(word, ' ' ORDER BY word_no) AS word
        FROM word_boxes AS boxes JOIN tokens
            ON tokens.token_id >= boxes.token_id AND tokens.token_id < boxes.token_id + region_words
        WHERE boxes.corpus = ? AND source = ? AND screen = ?
        GROUP BY ALL
        """,
        "screen",
    )
    if boxes.height:
        return Trial(about, fixations, boxes.sort("token_id", "line_no"), True)
    query = "SELECT token_id, word FROM tokens WHERE corpus = ? AND text_id = ? ORDER BY word_no"
    words = pl.DataFrame(arrow(connection, query, [corpus, about["text_id"]]))
    return Trial(about, fixations, _wrapped(words), False)


def _wrapped(words: pl.DataFrame) -> pl.DataFrame:
    boxes, left, line = [], 0, 1
    for width in words["word"].str.len_chars() + 1:
        if left and left + width > LINE_CHARACTERS:
            left, line = 0, line + 1
        boxes.append((line, left, line - 1, left + width, line))
        left += width
    sides = ["line_no", "x_left", "y_top", "x_right", "y_bottom"]
    return words.hstack(pl.DataFrame(boxes, sides, orient="row"))


def scanpath_figure(trial: Trial) -> Figure:
    """One panel as recorded, and one as assigned. Without positions there is only the second."""
    boxes, rows = trial.boxes, trial.fixations
    has_positions = trial.measured and rows["x"].count()
    if has_positions and (boxes["y_bottom"] - boxes["y_top"]).max() == 1:
        # DA1 counts characters and lines, and may leave a line's last region open.
        rows = rows.with_columns(pl.col("x", "y") + 0.5)
        far = pl.max_horizontal(pl.col("x_left").max() + 15, pl.lit(rows["x"]).max())
        boxes = boxes.with_columns(pl.col("x_right").replace(OPEN_END, None).fill_null(far))
    boxes = boxes.with_columns(above=0.75 * pl.col("y_top") + 0.25 * pl.col("y_bottom"))
    if has_positions:
        panels = _before_and_after(rows, boxes)
    else:
        caveat = "" if trial.measured else " (the lines are not the screen's)"
        panels = {f"On their words{caveat}": _on_words(rows, boxes)}
    panel_inches = min(0.9 + 0.42 * boxes["line_no"].n_unique(), 14)
    with figure(WIDTH_INCHES, 0.6 + len(panels) * panel_inches) as drawn:
        grid = drawn.subplots(len(panels), squeeze=False)[:, 0]
        for axes, (title, fixations) in zip(grid, panels.items(), strict=True):
            _draw(axes, boxes, fixations.drop_nulls(["x", "y"]))
            axes.set_title(title, loc="left")
        doubt = trial.about["disagreement"]
        differ = "" if doubt is None else f": the methods differ on {doubt:.0%} of its fixations"
        drawn.suptitle(f"{trial.title}{differ}")
        drawn.supxlabel("Colour is the line and area the duration. A cross is left out.", size=8)
    return drawn


def _before_and_after(rows: pl.DataFrame, boxes: pl.DataFrame) -> dict[str, pl.DataFrame]:
    heights = dict(boxes.group_by("line_no").agg(pl.col("above").median()).rows())
    on_line = pl.col("line_no").replace_strict(heights, default=None, return_dtype=pl.Float64)
    return {
        "As recorded": rows.with_columns(line_no="recorded_line_no"),
        "On their lines": rows.with_columns(y=on_line.fill_null(pl.col("y"))),
    }


def _on_words(rows: pl.DataFrame, boxes: pl.DataFrame) -> pl.DataFrame:
    """A word's fixations are spread across it, in their order."""
    places = boxes.unique("token_id", keep="first")
    rows = rows.drop("line_no").join(places, on="token_id", maintain_order="left")
    share = (pl.int_range(1, pl.len() + 1) / (pl.len() + 1)).over("token_id")
    return rows.with_columns(
        x=(1 - share) * pl.col("x_left") + share * pl.col("x_right"), y="above"
    )


def _draw(axes: Axes, boxes: pl.DataFrame, fixations: pl.DataFrame) -> None:
    left, top, right, bottom = boxes.select("x_left", "y_top", "x_right", "y_bottom").to_numpy().T
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    axes.add_collection(
        PolyCollection(
            list(corners.transpose(2, 0, 1)),
            facecolors="none",
            edgecolors="#dddddd",
            linewidths=0.5,
        )
    )
    width, margin = 1.12 * max(right.max() - left.min(), 1), np.median(bottom - top)
    middle = (left.min() + right.max()) / 2
    axes.set(
        xlim=(middle - width / 2, middle + width / 2),
        ylim=(bottom.max() + margin, top.min() - margin),
    )
    # A monospaced letter is 0.6 of its size wide.
    letter = np.median((right - left) / (boxes["word"].str.len_chars().to_numpy() + 1))
    size = np.clip(0.85 * letter / width * WIDTH_INCHES * 72 / 0.6, 3, 12)
    for word, x, y in zip(boxes["word"], (left + right) / 2, 0.4 * top + 0.6 * bottom, strict=True):
        axes.text(x, y, word, ha="center", va="center", size=size, family="monospace")
    axes.plot(fixations["x"], fixations["y"], color="#999999", linewidth=0.5)
    for (kept,), some in fixations.group_by(pl.col("excluded_by").is_null(), maintain_order=True):
        axes.scatter(
            some["x"],
            some["y"],
            s=some["duration_ms"].clip(40, 1_500) / 4,
            c=[COLOURS[(line - 1) % 6] if line else NO_LINE for line in some["line_no"]],
            marker="o" if kept else "x",
            alpha=0.55,
            linewidths=0 if kept else 1,
            zorder=3,
        )
    for number, x, y in fixations.select("fixation_no", "x", "y").rows():
        axes.text(x, y, str(number), size=4, ha="center", va="center", clip_on=True, zorder=4)
    axes.set_axis_off()
