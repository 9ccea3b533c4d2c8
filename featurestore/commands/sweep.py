"""featurestore sweep"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands import vector_options as vectors
from featurestore.commands.options import CorpusOption, DataOption, DbOption, JsonOption
from featurestore.commands.output import print_json, print_table
from featurestore.errors import choose
from featurestore.progress import note

Text = str | None


def command(
    counts: Annotated[Text, typer.Option(help="Sweep an n-gram model of these counts.")] = None,
    smoothing: Annotated[Text, typer.Option(help="katz or kneser-ney, as in score ngram.")] = None,
    orders: Annotated[
        Text, typer.Option(help="Such as 2-4. Default: all that are counted.")
    ] = None,
    deltas: Annotated[Text, typer.Option(help="δ. Default: 0.00005-0.0005:0.00005.")] = None,
    lambdas: Annotated[Text, typer.Option(help="λ. Default: 0-0.6:0.05.")] = None,
    cache_vocabulary: Annotated[int | None, typer.Option(help="V. Default: the model's.")] = None,
    model: vectors.Model = None,
    train: vectors.Train = None,
    on: vectors.On = None,
    windows: Annotated[Text, typer.Option(help="Such as 1,2,5-50:5. Default: 1-150.")] = None,
    contexts: Annotated[Text, typer.Option(help="Default: mean,resultant.")] = None,
    stop_words: Annotated[Text, typer.Option(help="Default: with,without.")] = None,
    stop_list: vectors.StopList = None,
    fold_accents: vectors.FoldAccents = False,
    dimensions: vectors.Dimensions = None,
    min_count: vectors.MinCount = None,
    document_words: vectors.DocumentWords = None,
    train_window: vectors.TrainWindow = None,
    epochs: vectors.Epochs = None,
    seed: vectors.Seed = None,
    threads: vectors.Threads = None,
    include: vectors.Include = None,
    encoding: vectors.Encoding = None,
    by: Annotated[
        Text, typer.Option(help="correlation, t or aic. Default: aic if there is a --baseline.")
    ] = None,
    against: Annotated[
        Text, typer.Option(help="What to correlate with. Default: cloze_logit.")
    ] = None,
    baseline: Annotated[
        Text, typer.Option(help="The formula that each setting is added to.")
    ] = None,
    family: Annotated[str, typer.Option(help="The baseline's: gaussian or binomial.")] = "gaussian",
    center: Annotated[bool, typer.Option("--center", help="Centre the baseline's terms.")] = False,
    where: Annotated[Text, typer.Option(help="Which rows, as a condition in SQL.")] = None,
    name: Annotated[Text, typer.Option(help="The name to store the run under.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="The curve's .png, .svg or .pdf. Default: sweep-NAME.png.")
    ] = None,
    no_plot: Annotated[bool, typer.Option("--no-plot", help="Draw nothing.")] = False,
    corpus: CorpusOption = None,
    db: DbOption = None,
    data: DataOption = None,
    json: JsonOption = False,
) -> None:
    """Try a grid of n-gram or embedding settings against cloze or reading times, and draw it."""
    options = {k: v for k, v in locals().items() if k not in ("plot", "no_plot", "json")}
    from featurestore.report.figures import FORMATS, save_figure
    from featurestore.report.sweep_curve import sweep_curve

    if plot:
        choose("plot format", plot.suffix.lstrip("."), FORMATS)
    run = featurestore.sweep(**options)
    if json:
        print_json(run.results)
    else:
        for title, rows in run.tables.items():
            print_table(rows, title, digits=5)
        print(f'Stored the curve as the run "{run.name}".')
    if not no_plot:
        plain = "".join(c if c.isalnum() or c in "-_" else "-" for c in run.name)
        plot = plot or Path(f"sweep-{plain.removeprefix('sweep-')}.png")
        save_figure(sweep_curve(run.results), plot)
        note(f"The curve is drawn in {plot}.")
