#!/usr/bin/env python3
"""Redraws docs/cpu.svg and docs/gpu.svg from the tables in docs/performance.md."""

import math
from html import escape
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).parent
WIDTH, ROW, PARITY, DECADE = 820, 17, 400, 130


class Row(NamedTuple):
    shape: str
    contender: str
    lead: float


def rows(section: str) -> list[Row]:
    """The rows of the section's tables that have a column "our lead"."""
    text = (DOCS / "performance.md").read_text().split(f"\n## {section}\n")[1].split("\n## ")[0]
    found, column = [], None
    for cells in ([cell.strip() for cell in line.strip("|").split("|")] for line in text.splitlines()):
        if "our lead" in cells:
            column = cells.index("our lead")
        elif len(cells) == 1:
            column = None
        elif column is not None and not cells[0].startswith("-"):
            found.append(Row(cells[0], cells[1], float(cells[column].rstrip("×").replace(",", ""))))
    return found


def draw(section: str) -> str:
    parts, y = [], 40
    for shape, group in groupby(rows(section), key=lambda row: row.shape):
        ours, *peers = group
        y += ROW + 6
        parts.append(f'<text x="8" y="{y}" font-weight="bold">{escape(shape)}: {escape(ours.contender)}</text>')
        for peer in peers:
            y += ROW
            length = DECADE * min(math.log10(peer.lead), 2.6)
            colour = "#1f5fa8" if length >= 0 else "#c8452d"
            parts.append(f'<text x="24" y="{y}">{escape(peer.contender)}</text>')
            parts.append(f'<rect x="{PARITY + min(length, 0):.0f}" y="{y - 11}" width="{abs(length):.0f}" height="13" fill="{colour}"/>')
            parts.append(f'<text x="{PARITY + max(length, 0) + 5:.0f}" y="{y}">{peer.lead:g}×</text>')
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + 12}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="8" y="22" font-size="15">{section}: our lead over each contender, on a log scale. Red bars are losses.</text>',
        f'<path d="M{PARITY} 50V{y + 6}" stroke="#999"/>',
        *parts,
        "</svg>\n",
    ])


for name in ("CPU", "GPU"):
    (DOCS / f"{name.lower()}.svg").write_text(draw(name))
