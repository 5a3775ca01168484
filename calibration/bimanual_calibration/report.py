"""A calibration's report: one HTML file that needs no script, network or other file."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from bimanual_calibration.cameras import GRID, CameraFit
from bimanual_calibration.first_guess import shared_views
from bimanual_calibration.sightings import spread
from bimanual_calibration.solve import Solution
from bimanual_core.arrays import Floats

_COLOURS = {0.5: "#9fd8b4", 1.0: "#dce9a0", 2.0: "#f9cf83", np.inf: "#f19a8e"}
"""By the mean error in pixels that a cell is under."""
_MOST_DOTS = 800


def report_page(name: str, solution: Solution, notes: Sequence[str]) -> str:
    rig, fit, outcome = solution.rig, solution.fit, "failed" if solution.problems else "calibrated"
    success = f"Calibrated with a {solution.board}, each {1000 * solution.board.square:g} mm."
    labels = [*(f"under {limit:g} px" for limit in list(_COLOURS)[:-1]), "more"]
    keys = zip(_COLOURS.values(), labels, strict=True)
    return Template((files(__package__) / "report.html").read_text(encoding="utf-8")).substitute(
        name=escape(name),
        outcome=outcome,
        verdict="".join(f'<p class="{outcome}">{escape(text)}</p>' for text in solution.problems or [success]),
        notes="".join(f"<p>{escape(note)}</p>" for note in notes),
        frame="the table's frame" if rig.on_table else escape(f"the frame of {rig.names[0]}"),
        cameras=_table([_camera(solution, index) for index in range(len(rig.cameras))]),
        arms=f"<h2>Arm bases</h2>{_table([_arm(solution, arm) for arm in solution.bases])}" if solution.bases else "",
        legend="".join(f'<i style="background:{colour}"></i>{label}' for colour, label in keys),
        maps="".join(_coverage(fit, index) for index in range(len(rig.cameras))),
    )


def _camera(solution: Solution, index: int) -> dict[str, str]:
    camera, figures = solution.rig.cameras[index], solution.fit.figures(index)
    shared = shared_views(solution.fit.sightings, len(solution.rig.cameras))[index]
    shared[index] = 0
    error = f"± {figures['focal_error']:.1%}" if figures["focal_error"] else "given"
    return {
        "Camera": camera.name,
        "Frames": f"{figures['frames']}",
        "Outliers": f"{figures['missed_frames']}",
        "Most shared": f"{shared.max()} with {solution.rig.names[shared.argmax()]}" if shared.any() else "",
        "Median px": f"{figures['median_px']:.2f}",
        "RMS px": f"{figures['rms_px']:.2f}",
        "Coverage": f"{figures['coverage']:.0%}",
        "Focal length px": f"{camera.matrix[0, 0]:.0f} {error}",
        "Position m": _position(camera.position),
    }


def _arm(solution: Solution, name: str) -> dict[str, str]:
    fit = solution.bases[name]
    return {
        "Arm": name,
        "Poses": str(fit.poses),
        "Median misfit": f"{1000 * fit.misfit_m:.2f} mm",
        "Known to": f"{1000 * fit.error_m:.2f} mm, {np.degrees(fit.error_rad):.2f}°",
        "Position m": _position(solution.rig.arm_bases[name][:3, 3]),
    }


def _position(position: Floats) -> str:
    return ", ".join(f"{value:z.3f}" for value in position)


def _table(rows: Sequence[dict[str, str]]) -> str:
    head = "".join(f"<th>{escape(title)}</th>" for title in rows[0])
    body = ("".join(f"<td>{escape(value)}</td>" for value in row.values()) for row in rows)
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in (head, *body))}</table>"


def _coverage(fit: CameraFit, index: int) -> str:
    camera, errors = fit.bundle.cameras[index], fit.cell_errors(index)
    (width, height), parts = np.divide(camera.size, GRID), []
    for row, column in np.argwhere(np.isfinite(errors)):
        colour = next(colour for limit, colour in _COLOURS.items() if errors[row, column] < limit)
        place = f'x="{column * width:g}" y="{row * height:g}" width="{width:g}" height="{height:g}"'
        parts.append(f'<rect {place} fill="{colour}"/>')
    own = fit.sightings[fit.sightings.camera == index]
    dots = own.pixels[own.seen][spread(int(own.seen.sum()), _MOST_DOTS)]
    parts += [f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{width / 24:.1f}"/>' for x, y in dots]
    name, box = escape(camera.name), f"0 0 {camera.size[0]} {camera.size[1]}"
    picture = f'<svg viewBox="{box}" role="img" aria-label="{name}">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{name}</figcaption>{picture}</figure>"
