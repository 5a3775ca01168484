"""Charts, as inline SVG. Every label is escaped here."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from bimanual_core.arrays import Floats, Ints

COLOURS = ("#d9730d", "#2f8f5b", "#7d4fc4", "#2a7de1", "#b59a00", "#c2417a")
_WIDTH, _LEFT, _RIGHT = 900, 110, 880
_MOST_POINTS = 500


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def legend(names: Sequence[str]) -> str:
    keys = (f'<span><i style="background:{colour(k)}"></i>{escape(name)}</span>' for k, name in enumerate(names))
    return f'<p class="legend">{"".join(keys)}</p>'


def lines(
    title: str, time: Floats, series: Mapping[int, Floats], limits: Mapping[str, float], mark: float | None
) -> str:
    """Series by colour index. The scale ends just above the highest limit, and what is beyond runs along the top."""
    top, bottom, ceiling = 26, 156, 1.15 * max(limits.values())

    def y(value: Floats | float) -> Floats:
        return np.asarray(bottom - (bottom - top) * np.minimum(value, ceiling) / ceiling)

    parts = [_text(_LEFT, 14, title, "title")]
    for tick in _ticks(ceiling, 4):
        parts += [_line(_LEFT, y(tick), _RIGHT, y(tick), "grid"), _text(_LEFT - 8, y(tick) + 4, f"{tick:g}", "end")]
    # Each point is the worst of its steps, so that thinning hides no spike.
    starts = np.arange(0, len(time), -(-len(time) // _MOST_POINTS))
    for index, values in series.items():
        xs, ys = _x(time[starts], time[-1]), y(np.maximum.reduceat(np.nan_to_num(values, nan=ceiling), starts))
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(xs.tolist(), ys.tolist(), strict=True))
        parts.append(f'<polyline points="{points}" stroke="{colour(index)}"/>')
    for name, limit in limits.items():
        parts += [_line(_LEFT, y(limit), _RIGHT, y(limit), "limit"), _text(_RIGHT, y(limit) - 4, name, "end note")]
    return _svg(title, _WIDTH, bottom + 24, parts + _time_axis(time[-1], top, bottom, mark))


def timeline(title: str, rows: Mapping[str, tuple[Ints, Ints]], seconds: float, mark: float | None) -> str:
    """Each row has a pale track above a solid one, of colour indices over the whole time. Negative ones are blank."""
    top, pitch = 24, 24
    parts = [_text(_LEFT, 14, title, "title")]
    for row, (name, tracks) in enumerate(rows.items()):
        y = top + pitch * row
        parts += [_text(_LEFT - 8, y + 15, name, "end"), _line(_LEFT, y, _RIGHT, y, "grid")]
        for offset, style, track in zip((3, 12), ("pale", "solid"), tracks, strict=True):
            edges = np.r_[0, np.flatnonzero(np.diff(track)) + 1, len(track)]
            xs = _x(edges.astype(float), len(track)).tolist()
            spans = zip(xs[:-1], xs[1:], track[edges[:-1]].tolist(), strict=True)
            parts += [_bar(start, y + offset, end - start, 9, k, style) for start, end, k in spans if k >= 0]
    bottom = top + pitch * len(rows)
    return _svg(title, _WIDTH, bottom + 24, parts + _time_axis(seconds, top, bottom, mark))


def bars(title: str, rows: Mapping[str, tuple[float, float, str]], index: int) -> str:
    """Each row has a pale and a solid share of a limit, and a remark. Half as wide as the other charts."""
    left, span, top, pitch = 190, 150, 24, 16
    parts = [_text(left, 14, title, "title")]
    for row, (name, (pale, solid, remark)) in enumerate(rows.items()):
        y = top + pitch * row
        parts += [_text(left - 8, y + 10, name, "end"), _text(left + span + 8, y + 10, remark)]
        parts += [_bar(left, y, span * pale, 11, index, "pale"), _bar(left, y, span * solid, 11, index, "solid")]
    bottom = top + pitch * len(rows)
    return _svg(title, _WIDTH // 2, bottom + 4, [*parts, _line(left + span, top - 3, left + span, bottom, "limit")])


def _x(time: Floats | float, seconds: float) -> Floats:
    return np.asarray(_LEFT + (_RIGHT - _LEFT) * time / max(seconds, 1e-9))


def plan(title: str, table: Floats, outlines: Sequence[Floats]) -> str:
    """Polygons over a grid, with x up the page and y to the left, as seen from behind the built-in robots."""
    low, high = np.floor(10 * table.min(0)) / 10, np.ceil(10 * table.max(0)) / 10
    top, scale = 26, min(420 / (high[0] - low[0]), (_RIGHT - _LEFT) / (high[1] - low[1]))
    bottom, right = (top, _LEFT) + scale * (high - low)

    def polygon(points: Floats, fill: str) -> str:
        down, across = ((top, _LEFT) + scale * (high - points)).T
        corners = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across, down, strict=True))
        return f'<polygon points="{corners}" fill="{fill}" fill-opacity=".6"/>'

    parts, step = [_text(_LEFT, 14, title, "title"), polygon(table, "#e9e2d8")], 0.1 * np.ceil(400 / scale)
    for x in np.arange(low[0], high[0] + 0.01, step):
        y = top + scale * (high[0] - x)
        parts += [_line(_LEFT, y, right, y, "grid"), _text(_LEFT - 8, y + 4, f"x {x:z.1f}", "end")]
    for y in np.arange(low[1], high[1] + 0.01, step):
        x = _LEFT + scale * (high[1] - y)
        parts += [_line(x, top, x, bottom, "grid"), _text(x, bottom + 16, f"y {y:z.1f}", "middle")]
    return _svg(
        title, _WIDTH, round(bottom) + 24, parts + [polygon(points, colour(k)) for k, points in enumerate(outlines)]
    )


def _ticks(end: float, most: int) -> list[float]:
    steps = 10.0 ** np.floor(np.log10(max(end, 1e-3) / most)) * np.array([1, 2, 5, 10])
    return [float(tick) for tick in np.arange(0, end + 1e-9, steps[np.argmax(end / steps <= most + 1)])]


def _time_axis(seconds: float, top: float, bottom: float, mark: float | None) -> list[str]:
    parts = [_text(_x(tick, seconds), bottom + 16, f"{tick:g} s", "middle") for tick in _ticks(seconds, 10)]
    parts.append(_line(_LEFT, bottom, _RIGHT, bottom, "axis"))
    return parts if mark is None else [*parts, _line(_x(mark, seconds), top, _x(mark, seconds), bottom, "mark")]


def _text(x: Floats | float, y: Floats | float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" class="{style}">{escape(text)}</text>'


def _line(x1: Floats | float, y1: Floats | float, x2: Floats | float, y2: Floats | float, style: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" class="{style}"/>'


def _bar(x: float, y: float, width: float, height: float, index: int, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour(index)}" class="{style}"/>'


def _svg(title: str, width: int, height: int, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
