"""Markdown tables, and the figures in them."""

MEASURES = ("Measure", "Result", "Target")


class Table:
    def __init__(self, title, *columns):
        self.title = title
        self.rows = [columns, ["---"] * len(columns)]

    def add(self, *cells):
        assert len(cells) == len(self.rows[0]), cells
        self.rows.append(cells)

    def __str__(self):
        return "\n".join([f"### {self.title}", "", *(f"| {' | '.join(map(str, row))} |" for row in self.rows)])


def number(value):
    """Three significant digits."""
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds):
    unit, scale = ("s", 1) if abs(seconds) >= 1 else ("ms", 1e3) if abs(seconds) >= 1e-4 else ("µs", 1e6)
    return f"{number(seconds * scale)} {unit}"


def size(count):
    unit, scale = ("MB", 1e6) if count >= 1e6 else ("KB", 1e3)
    return f"{number(count / scale)} {unit}"


def times(ratio):
    return f"{ratio:.2f}x" if ratio < 10 else f"{number(ratio)}x"


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def percentile(samples, share):
    return sorted(samples)[min(len(samples) - 1, int(len(samples) * share))]
