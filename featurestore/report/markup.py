"""Pieces of HTML. Every value passes through `escape`, so users' text stays text."""

import base64
import json
from html import escape

from featurestore.report.tables import Rows, layout


def heading(level: int, text: str, anchor: str = "") -> str:
    """A heading, which a link can point to."""
    target = f' id="{escape(anchor)}"' if anchor else ""
    return f"<h{level}{target}>{escape(text)}</h{level}>"


def paragraph(text: str, style: str = "") -> str:
    """A paragraph; `style` is a class of the style sheet."""
    return f'<p class="{escape(style)}">{escape(text)}</p>'


def table(rows: Rows, caption: str) -> str:
    """A table that scrolls if it is large."""
    header, cells, numeric = layout(rows)

    def line(tag: str, texts: list[str]) -> str:
        opening = (f'<{tag} class="number">' if right else f"<{tag}>" for right in numeric)
        joined = "".join(f"{o}{escape(t)}</{tag}>" for o, t in zip(opening, texts, strict=True))
        return f"<tr>{joined}</tr>"

    body = "\n".join(line("td", row) for row in cells)
    return (
        f'{paragraph(caption, "caption")}<div class="scroll" tabindex="0"><table>'
        f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table></div>"
    )


def data_address(content: bytes, media_type: str) -> str:
    """A URL that holds its own content."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def image(png: bytes, description: str) -> str:
    """A picture, drawn at twice the size at which it shows."""
    width = int.from_bytes(png[16:20], "big") // 2
    return (
        f'<img width="{width}" alt="{escape(description)}" src="{data_address(png, "image/png")}">'
    )


def download(content: str, name: str, label: str) -> str:
    """A link that saves text as a file."""
    address = data_address(content.encode(), "text/plain;charset=utf-8")
    return f'<a download="{escape(name)}" href="{address}">{escape(label)}</a>'


def embedded_json(value: object) -> str:
    """Data for the page's script. No `<` is left in it, so no word can end the element."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json">{text}</script>'
