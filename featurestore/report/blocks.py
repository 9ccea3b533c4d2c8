"""What a section of the report is made of. `templates/blocks.html` has a macro for each kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from featurestore.presentation.tables import Rows
from featurestore.presentation.wording import Account
from featurestore.report.panels import Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""  # a class of the style sheet


@dataclass(frozen=True)
class Notes:
    account: Account


@dataclass(frozen=True)
class Table:
    """Its files are named for its title and its owner, which is a corpus or a run."""

    owner: str
    title: str
    rows: Rows
    printed: Rows  # the same, rounded for all formats but CSV
    is_matrix: bool = False  # of correlations, which shade their cells


@dataclass(frozen=True)
class Panels:
    title: str
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Plot:
    """Its files are named like a table's. It is drawn only if the page or --plots takes it."""

    owner: str
    title: str
    draw: Callable[[], "Figure"]
    on_page: bool = True


@dataclass(frozen=True)
class Viewer:
    data: Mapping[str, Any]


@dataclass(frozen=True)
class References:
    bibtex: str


Block = Heading | Paragraph | Notes | Table | Panels | Plot | Viewer | References
