"""featurestore report"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorporaOption, DbOption, JsonOption
from featurestore.commands.output import print_json


def command(
    output: Annotated[Path, typer.Option(help="The HTML file.")] = Path("report.html"),
    measure: Annotated[
        list[str] | None, typer.Option(help="Plot the predictors against this; can be repeated.")
    ] = None,
    tables: Annotated[
        Path | None, typer.Option(help="A folder for each table as CSV, Markdown and LaTeX.")
    ] = None,
    plots: Annotated[Path | None, typer.Option(help="A folder for each plot.")] = None,
    plot_format: Annotated[str, typer.Option(help="Which formats go to --plots.")] = "png,svg,pdf",
    corpus: CorporaOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Write one HTML file: shaded texts, predictors, stored results and a methods paragraph."""
    written = featurestore.write_report(
        output,
        corpus=corpus,
        measures=measure or (),
        tables=tables,
        plots=plots,
        plot_formats=plot_format.split(","),
        db=db,
    )
    if json:
        print_json({"output": written})
    else:
        folders = {"tables": tables, "plots": plots}
        print(f"Wrote {written}", *(f"{k} to {v}" for k, v in folders.items() if v), sep=", ")
