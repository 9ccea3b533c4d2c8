"""featurestore features"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import DbOption, JsonOption
from featurestore.commands.output import print_json, print_table


def command(
    corpus: Annotated[str | None, typer.Option(help="Give coverage on this corpus alone.")] = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """List the features, with their groups, units and coverage."""
    features = featurestore.list_features(corpus=corpus, db=db)
    if json:
        print_json(features)
        return
    print_table(
        [
            {
                "name": feature["name"],
                "group": feature["feature_group"],
                "span": feature["span"],
                "coverage": f"{feature['coverage']:6.1%}" + (" stale" if feature["stale"] else ""),
                "unit": feature["unit"],
                "description": feature["description"],
            }
            for feature in features
        ]
    )
