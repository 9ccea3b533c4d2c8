"""The texts with their words shaded: the controls, and the data that `assets/viewer.js` shows."""

from typing import Any

import polars as pl

from featurestore.report import markup
from featurestore.report.words import CorpusWords

_CONTROLS = """
<div class="controls">
  <label>Shade by <select class="column"></select></label>
  <label>Text <select class="text"></select></label>
  <button type="button" class="back">Previous</button>
  <button type="button" class="forward">Next</button>
</div>
<div class="legend"></div>
<div class="words"></div>
<noscript>The shaded texts need JavaScript.</noscript>
"""


def _packed(values: pl.Series) -> dict[str, Any]:
    """The sorted distinct values, and each word's place among them; a third the size of a list."""
    if values.dtype.is_float():
        values = values.round_sig_figs(5)
    return {
        "levels": values.drop_nulls().unique().sort().to_list(),
        "codes": values.rank("dense").fill_null(0).to_list(),
    }


def viewer(words: CorpusWords) -> str:
    """The HTML of one corpus's viewer."""
    frame = words.frame
    columns = [
        {"name": name, "group": "reading measures", "about": "Mean of the readers.", "number": True}
        for name in words.measures
    ]
    columns += [
        {
            "name": row["name"],
            "group": row["feature_group"],
            "about": f"{row['description']} Unit: {row['unit']}."
            if row["unit"]
            else row["description"],
            "number": row["kind"] == "number",
        }
        for row in words.features
        if row["kind"] != "vector"
    ]
    runs = frame["text_id"].rle().struct.unnest()
    data = {
        "texts": list(zip(runs["value"], runs["len"], strict=True)),
        "words": _packed(frame["word"]),
        "answers": _packed(frame["cloze answers"]),
        "columns": [column | _packed(frame[str(column["name"])]) for column in columns],
        "first": (words.main_measures or ["frequency"])[0],
    }
    return f'<div class="viewer">{markup.embedded_json(data)}{_CONTROLS}</div>'
