"""Draws slowdowns as dots on a logarithmic axis, a row for each workload."""
import math
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 110, 30, 74, 28
TICKS = [1, 1.5, 2, 3, 5, 10, 20, 50, 100]
MARKS = [("#0b62d6", '<circle r="6"/>'), ("#d1600a", '<path d="M0-6 6 5H-6z"/>'),
         ("#2e8540", '<path d="M0-6 6 0 0 6-6 0z"/>'), ("#6b6b6b", '<path d="M-5-5H5V5H-5z"/>')]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def mark(index: int, x: float, y: float) -> str:
    colour, shape = MARKS[index]
    return f'<g transform="translate({x:.1f} {y:.1f})" fill="{colour}" stroke="#fff">{shape}</g>'


def dot_chart(title: str, slowdowns: dict[str, dict[str, float]]) -> str:
    """`slowdowns` is by tool, then by workload. The first tool is drawn on top."""
    workloads = list(next(iter(slowdowns.values())))
    largest = max(value for values in slowdowns.values() for value in values.values())
    bottom = TOP + ROW * len(workloads)

    def place(value: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(max(value, 0.9) / 0.9) / math.log(max(largest, 2) / 0.9)

    parts = [f'<g font-weight="bold">{text(12, 18, title)}</g>']
    for tick in (tick for tick in TICKS if tick <= max(largest, 2)):
        parts += [f'<path d="M{place(tick):.1f} {TOP - ROW / 2}V{bottom - ROW / 2}" '
                  f'stroke="{"#555" if tick == 1 else "#ddd"}"/>', text(place(tick), bottom, f"{tick:g}x", "middle")]
    for row, workload in enumerate(workloads):
        parts += [text(LEFT - 10, TOP + ROW * row, workload, "end"),
                  f'<path d="M{LEFT} {TOP + ROW * row}H{WIDTH - RIGHT}" stroke="#eee"/>']
    for index, (tool, values) in reversed(list(enumerate(slowdowns.items()))):
        parts += [mark(index, LEFT + 130 * index, 42), text(LEFT + 130 * index + 12, 42, tool)]
        parts += [mark(index, place(values[name]), TOP + ROW * row) for row, name in enumerate(workloads)]
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 16}" font-family="sans-serif" '
            f'font-size="13" fill="#222">\n<rect width="100%" height="100%" fill="#fff"/>\n' +
            "\n".join(parts) + "\n</svg>\n")
