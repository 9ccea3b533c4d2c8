"""The results of `power` as a table for people, with its notes."""

from collections.abc import Mapping
from typing import Any

from featurestore.statistics.comparisons.notes import settings_notes
from featurestore.statistics.comparisons.tables import Rows, caution


def power_tables(results: Mapping[str, Any]) -> dict[str, Rows]:
    """By title."""
    source = {"fit simulated from": text} if (text := caution(results["model"])) else {}
    rows = [
        {f"{group} levels": size for group, size in design["sizes"].items()}
        | {"rows": design["rows"], "power": design["power"]}
        | {"2.5%": design["low"], "97.5%": design["high"]}
        | {"singular fits": design["singular"], "failed fits": design["failed"], **source}
        for design in results["designs"]
    ]
    return {"Power": rows}


def power_notes(results: Mapping[str, Any]) -> list[str]:
    """What a reader needs in order to take the table rightly."""
    test = "REML, Satterthwaite's df" if results["method"] == "REML" else "Wald's z"
    estimate = results["model"]["terms"][results["term"]]
    notes = [
        f"Power is the share of {results['simulations']:,} simulated studies with p < "
        f"{results['alpha']:g} for {results['term']} ({test}), if its effect is "
        f"{results['effect']:.4g}.",
        f"Its estimate is {estimate['estimate']:.4g} (SE {estimate['se']:.4g})."
        + " Power at the observed effect is optimistic." * results["observed_effect"],
        "The interval allows for the number of simulations, not for error in the fitted model.",
        *settings_notes(results),
    ]
    if "run" in results:
        notes.append(f'Stored as the run "{results["run"]}".')
    return notes
