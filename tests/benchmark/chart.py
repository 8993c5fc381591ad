"""The README's chart: one group of bars for each load."""

from xml.sax.saxutils import escape

from .compare import CHECKGATE, MEMORY, median
from .report import duration

WIDTH = 720
BAR_LEFT = 170
BAR_WIDTH = 450
ROW = 22
COLOURS = {CHECKGATE: "#0b7a66", MEMORY: "#d5dbe1"}
LABELS = {MEMORY: "In memory (saves nothing)"}


def draw(results):
    shapes = [_text(20, 30, "Time to run a LangGraph load, by saver. Shorter is better.", 'font-size="15"')]
    top = 40
    for load, rounds in results.items():
        top += ROW + 6
        shapes.append(_text(20, top, load, 'font-weight="600"'))
        medians = {name: median(seconds) for name, seconds in rounds.items()}
        longest = max(filter(None, medians.values()))
        for name in sorted(medians, key=lambda name: (name == MEMORY, medians[name] or float("inf"))):
            top += ROW
            shapes += _bar(top, name, medians[name], longest)
        top += 8
    height = top + 12
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img"'
            ' font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">',
            "<title>Time to run a LangGraph load, by saver</title>",
            f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _bar(baseline, name, seconds, longest):
    length = BAR_WIDTH * (seconds or 0) / longest
    weight = 'font-weight="600"' if name == CHECKGATE else ""
    colour = COLOURS.get(name, "#8c98a4")
    return [
        _text(BAR_LEFT - 8, baseline, LABELS.get(name, name), f'text-anchor="end" {weight}'),
        f'<rect x="{BAR_LEFT}" y="{baseline - 12}" width="{length:.1f}" height="16" rx="2" fill="{colour}"/>',
        _text(BAR_LEFT + length + 6, baseline, duration(seconds) if seconds else "fails", weight),
    ]


def _text(x, y, content, attributes):
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(content)}</text>'
