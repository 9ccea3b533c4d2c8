"""featurestore corpora"""

import featurestore
from featurestore.commands.options import DataOption, DbOption, JsonOption
from featurestore.commands.output import print_json, print_table


def command(data: DataOption = None, db: DbOption = None, json: JsonOption = False) -> None:
    """List the data sets and recipes that `build` knows, with licences and download sizes."""
    entries = featurestore.list_datasets()
    if json:
        print_json(entries)
        return
    print_table(
        [
            {
                "name": entry["name"],
                "kind": entry["kind"],
                "language": entry["language"],
                "MB": entry["bytes"] and max(entry["bytes"] / 1e6, 0.1),
                "licence": entry["licence"],
                "title": entry["title"],
            }
            for entry in entries
        ],
        digits=1,
    )
