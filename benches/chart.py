"""Draws docs/performance.svg from the first table of docs/performance.md."""

import argparse
from dataclasses import dataclass
from html import escape
from itertools import dropwhile, takewhile
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")

# The background is transparent, so these are middle tones that show on both white and black.
TEXT, OURS, OTHERS = "#737c87", "#2f81f7", "#98a1ab"
# The columns to draw, each with the heading of its panel.
PANELS = {"Seconds": "Seconds", "Peak MiB": "Peak memory, MiB"}
# In pixels. A panel is its longest bar, and room for that bar's number.
NAMES_WIDTH, PANEL_WIDTH, LONGEST_BAR = 290, 270, 210
TOP, LINE_HEIGHT, BAR_HEIGHT = 62, 28, 18


@dataclass(frozen=True)
class Table:
    title: str
    jobs: dict[str, dict[str, str]]
    """The figures of each job by column, spelled as the page spells them."""


def first_table(page: str) -> Table:
    from_table = dropwhile(lambda line: not line.startswith("|"), page.splitlines())
    lines = takewhile(lambda line: line.startswith("|"), from_table)
    heading, _rule, *rows = ([cell.strip(" ") for cell in line.strip("|").split("|")] for line in lines)
    jobs = {row[0].replace("`", ""): dict(zip(heading[1:], row[1:], strict=True)) for row in rows}
    return Table(heading[0], jobs)


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(content)}</text>'


def baseline(line: int) -> int:
    return TOP + line * LINE_HEIGHT + BAR_HEIGHT - 4


def panel(table: Table, column: str, left: int) -> list[str]:
    largest = max(float(figures[column]) for figures in table.jobs.values())
    shapes = [text(left, TOP - 12, PANELS[column], ' font-weight="bold"')]
    for line, (name, figures) in enumerate(table.jobs.items()):
        width = LONGEST_BAR * float(figures[column]) / largest
        top, colour = TOP + line * LINE_HEIGHT, OURS if name.startswith("Shardwright") else OTHERS
        shapes += [
            f'<rect x="{left}" y="{top}" width="{width:.1f}" height="{BAR_HEIGHT}" fill="{colour}"/>',
            text(left + width + 6, baseline(line), figures[column]),
        ]
    return shapes


def draw(table: Table) -> str:
    width, height = NAMES_WIDTH + len(PANELS) * PANEL_WIDTH, TOP + len(table.jobs) * LINE_HEIGHT
    shapes = [text(NAMES_WIDTH, 20, f"{table.title} (shorter is better)", ' font-size="16"')]
    for line, name in enumerate(table.jobs):
        shapes.append(text(NAMES_WIDTH - 10, baseline(line), name, ' text-anchor="end"'))
    for index, column in enumerate(PANELS):
        shapes += panel(table, column, NAMES_WIDTH + index * PANEL_WIDTH)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="14" fill="{TEXT}">'
    )
    return "\n".join([opening, f"<title>{escape(table.title)}</title>", *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the chart is stale")
    args = parser.parse_args()
    chart = draw(first_table(PAGE.read_text("utf-8")))
    if not args.check:
        CHART.write_text(chart, "utf-8")
    elif CHART.read_text("utf-8") != chart:
        raise SystemExit(f"{CHART.name} does not match {PAGE.name}; run benches/chart.py")


if __name__ == "__main__":
    main()
