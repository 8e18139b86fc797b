"""The results as tables and as a chart."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from compilers import Usage
from quality import Change


@dataclass(frozen=True)
class Race:
    """shirr and a peer on the shaders that both compile."""

    target: str
    peer: str
    shaders: int
    ours: Usage
    theirs: Usage

    @property
    def speedup(self) -> float:
        return self.theirs.seconds / self.ours.seconds


@dataclass(frozen=True)
class Quality:
    """shirr's instruction counts over a peer's."""

    counted: str
    peer: str
    flags: str
    change: Change


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [heading, ["---"] * len(heading), *rows])


def race_table(races: Sequence[Race]) -> str:
    heading = [
        "Target",
        "Peer",
        "Shaders",
        "Peer's time",
        "shirr's time",
        "Faster by",
        "Peer's memory",
        "shirr's memory",
    ]
    return table(heading, (
        [race.target, race.peer, race.shaders, f"{race.theirs.seconds:.2f} s", f"{race.ours.seconds:.3f} s",
         f"{race.speedup:.1f}x", f"{race.theirs.mib:.0f} MiB", f"{race.ours.mib:.0f} MiB"]
        for race in races
    ))  # fmt: skip


def quality_table(qualities: Sequence[Quality]) -> str:
    return table(["Instructions", "Peer", "shirr's flags", "Shaders", "shirr / peer", "Helped", "Hurt"], (
        [row.counted, row.peer, f"`{row.flags}`", len(row.change.ratios), f"{row.change.mean:.3f}",
         len(row.change.helped), len(row.change.hurt)]
        for row in qualities
    ))  # fmt: skip


def headline(races: Sequence[Race], qualities: Sequence[Quality], shaders: int) -> str:
    """What the chart says, in words."""
    times = ", ".join(f"{race.speedup:.0f}x as fast as {race.peer}" for race in races)
    counts = ", ".join(f"{row.change.mean:.2f} ({row.counted})" for row in qualities)
    text = f"On {shaders} real shaders, shirr compiles {times}. Its instruction counts over theirs are {counts}."
    return textwrap.fill(text, 120) + "\n"


def replace_section(page: Path, name: str, text: str) -> None:
    """Puts `text` between the page's two markers of this name."""
    pattern = re.compile(rf"(<!-- {name} -->\n).*(<!-- end of {name} -->)", re.S)
    page.write_text(pattern.sub(lambda markers: markers[1] + text + markers[2], page.read_text()))


WIDTH, BAR, ROW = 820, 360, 26
OURS, THEIRS, INK = "#1f6feb", "#d0d7de", "#1f2328"


def chart(races: Sequence[Race], qualities: Sequence[Quality]) -> str:
    """One bar for each result, drawn over the peer's, which is the same length in every row."""
    panels = {
        "Compile time on one thread": [
            (f"{race.target}, against {race.peer}", 1 / race.speedup, f"{race.speedup:.0f}x faster") for race in races
        ],
        "Instructions in the result": [
            (
                f"{row.counted}, against {row.peer}",
                row.change.mean,
                f"{abs(1 - row.change.mean):.0%} {'fewer' if row.change.mean <= 1 else 'more'}",
            )
            for row in qualities
        ],
    }
    shapes, y = [], 0

    def text(x: float, words: str, attributes: str = "") -> None:
        shapes.append(f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(words)}</text>')

    def bar(x: float, length: float, height: int, colour: str) -> None:
        shapes.append(
            f'<rect x="{x}" y="{y - 5 - height // 2}" width="{length:.1f}" height="{height}" fill="{colour}"/>'
        )

    left = WIDTH - BAR - 130
    for title, rows in panels.items():
        y += ROW + 8
        text(16, title, 'font-weight="bold" font-size="15"')
        for label, share, figure in rows:
            y += ROW
            text(left - 10, label, 'text-anchor="end"')
            bar(left, BAR, 18, THEIRS)
            bar(left, BAR * share, 12, OURS)
            text(left + BAR * max(share, 1) + 10, figure, 'font-weight="bold"')
    y += ROW + 6
    for x, name, colour in [(left, "shirr", OURS), (left + 80, "the peer; shorter is better", THEIRS)]:
        bar(x, 14, 12, colour)
        text(x + 20, name)
    size = f'width="{WIDTH}" height="{y + 16}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="{INK}">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
