"""Inline trend line as plain SVG, since a page may contain hundreds."""

from collections.abc import Sequence

from markupsafe import Markup

_WIDTH, _HEIGHT, _MARGIN = 120, 32, 4


def render_sparkline(
    values: Sequence[float | None], label: str, min_range: float
) -> Markup:
    """Render `values` as an SVG line, with a gap at each None.

    The y axis spans at least `min_range`, so that noise does not fill the height.
    """
    present_values = [value for value in values if value is not None]
    if len(present_values) < 2:
        return Markup()
    midpoint = (max(present_values) + min(present_values)) / 2
    y_scale = (_HEIGHT - 2 * _MARGIN) / max(
        max(present_values) - min(present_values), min_range
    )
    x_step = (_WIDTH - 2 * _MARGIN) / (len(values) - 1)
    path_commands, x, y = [], 0.0, 0.0
    for index, value in enumerate(values):
        if value is not None:
            x, y = _MARGIN + index * x_step, _HEIGHT / 2 - (value - midpoint) * y_scale
            has_previous = index > 0 and values[index - 1] is not None
            path_commands.append(f"{'L' if has_previous else 'M'}{x:.1f} {y:.1f}h0")
    return Markup(
        '<svg class="sparkline" width="{}" height="{}" role="img" '
        'aria-label="{}: from {:.1f} to {:.1f}"><path d="{}"/>'
        '<circle cx="{:.1f}" cy="{:.1f}" r="3"/></svg>'
    ).format(
        _WIDTH,
        _HEIGHT,
        label,
        present_values[0],
        present_values[-1],
        "".join(path_commands),
        x,
        y,
    )
