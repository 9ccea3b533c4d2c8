"""SyntaxGym's test suites in JSON: items hold conditions, which hold regions."""

import json

import numpy as np
import pyarrow as pa

from featurestore.errors import FeaturestoreError
from featurestore.readers.table import Table

HEADERS = ("item_number", "condition_name", "region_number", "region_name", "content")


def is_suite(table: Table) -> bool:
    """Whether a JSON file, read as a table, is one suite."""
    return len(table) == 1 and {"items", "region_meta.1"} <= set(table.columns)


def suite_regions(table: Table) -> Table:
    """A row a region, as in SyntaxGym's own CSV files."""
    [suite] = table.cells.to_pylist()
    rows = []
    try:
        for item in map(dict, json.loads(suite["items"])):
            for condition in map(dict, item["conditions"]):
                for region in map(dict, condition["regions"]):
                    name = suite.get(f"region_meta.{region['region_number']}")
                    cells = item | condition | region | {"region_name": name}
                    rows.append({header: cells[header] or None for header in HEADERS})
        regions = pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(HEADERS, pa.string())))
    except (KeyError, TypeError, ValueError) as error:
        raise FeaturestoreError(
            f"{table.name}: region {len(rows) + 1} of the suite is not as SyntaxGym writes one "
            f"({error}). Each needs an item_number, a condition_name, a region_number and content."
        ) from None
    return Table.of(table.name, regions, np.arange(1, len(rows) + 1), unit="region")
