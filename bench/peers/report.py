"""The table as Markdown, and the chart as SVG."""

import math
import statistics
from collections.abc import Sequence
from html import escape

from contest import Outcome
from rows import Group, Row

Results = Sequence[tuple[Row, Outcome]]

_PEERS = {"torch": "PyTorch", "numpy": "NumPy", "onnxruntime": "ONNX Runtime"}


def _line(*cells: str) -> str:
    widths = (-54, 9, -21, 9, 5, 12, -20, -12)
    padded = (cell.rjust(width) if width > 0 else cell.ljust(-width) for cell, width in zip(cells, widths, strict=True))
    return f"| {' | '.join(padded)} |"


HEADER = (
    _line("Work", "ndops", "Fastest peer", "Its time", "Ratio", "Rounds", "Share of limit", "Target")
    + "\n|---|--:|---|--:|--:|--:|---|---|"
)


def _time(seconds: float) -> str:
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _verdict(target: str, is_met: bool) -> str:
    return target if is_met else f"{target} **missed**"


def _share(row: Row, outcome: Outcome) -> str:
    if outcome.peak_bytes:
        peer = f" against {outcome.peer_peak_bytes / 1e6:.0f}" if outcome.peer else ""
        return f"peak {outcome.peak_bytes / 1e6:.0f} MB{peer}"
    if not outcome.share:
        return ""
    work, unit = (row.flops, "GFLOP/s") if row.flops else (row.bytes_moved, "GB/s")
    return f"{outcome.share:.0%} of {work / outcome.limit_seconds / 1e9:.0f} {unit}"


def _targets(group: Group, outcome: Outcome) -> str:
    verdicts = []
    if group.share:
        verdicts.append(_verdict(f"{group.share:.0%}", outcome.share >= group.share))
    if group.each and outcome.peer:
        verdicts.append(_verdict(f"{group.each:g}", outcome.ratio >= group.each))
    if outcome.peer_peak_bytes and outcome.peak_bytes > outcome.peer_peak_bytes:
        verdicts.append(_verdict("memory", is_met=False))
    return ", ".join(verdicts)


def title_line(group: Group) -> str:
    return _line(f"**{group.title}**", *[""] * 7)


def row_line(group: Group, row: Row, outcome: Outcome) -> str:
    against = ["", "", "", ""]
    if outcome.peer:
        engine, space, variant = outcome.peer.partition(" ")
        spread = f"{min(outcome.ratios):.2f} to {max(outcome.ratios):.2f}"
        against = [_PEERS[engine] + space + variant, _time(outcome.peer_seconds), f"{outcome.ratio:.2f}", spread]
    return _line(row.name, _time(outcome.seconds), *against, _share(row, outcome), _targets(group, outcome))


def failure_line(row: Row) -> str:
    return _line(row.name, "**failed**", *[""] * 6)


def _ratios(results: Results) -> list[float]:
    return [outcome.ratio for _, outcome in results if outcome.peer]


def mean_line(group: Group, results: Results) -> str | None:
    """A part of a group is not held to the group's target."""
    ratios = _ratios(results)
    if len(ratios) < 2:
        return None
    mean = statistics.geometric_mean(ratios)
    is_whole = len(ratios) == len(group.rows)
    name = "*Geometric mean*" if is_whole else f"*Geometric mean of {len(ratios)} of the {len(group.rows)} rows*"
    target = _verdict(f"{group.mean:g}", mean >= group.mean) if group.mean and is_whole else ""
    return _line(name, "", "", "", f"{mean:.2f}", "", "", target)


def chart(groups: Sequence[tuple[Group, Results]]) -> str:
    """A line for each group, with a dot for each row's ratio and a bar at their geometric mean."""
    shown = [(group, results) for group, results in groups if _ratios(results)]
    powers = [math.log2(ratio) for _, results in shown for ratio in _ratios(results)]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([2, *powers]))
    left, right, top, step = 230, 680, 50, 26
    bottom = top + step * len(shown) - step // 2

    def x_of(ratio: float) -> str:
        return f"{left + (math.log2(ratio) - low) / (high - low) * (right - left):.1f}"

    def text(x: object, y: int, anchor: str, words: str) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{bottom + 26}" font-family="sans-serif" '
        'font-size="13"><rect width="100%" height="100%" fill="white"/>',
        text(
            370, 20, "middle", "The fastest peer's time over ndops's: a dot for each row, a bar at the geometric mean"
        ),
    ]
    for ratio in (2.0**power for power in range(low, high + 1)):
        colour = "#555" if ratio == 1 else "#ddd"
        parts.append(f'<path d="M{x_of(ratio)} {top - step // 2}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x_of(ratio), bottom + 16, "middle", f"{ratio:g}"))
    for index, (group, results) in enumerate(shown):
        y, ratios = top + step * index, _ratios(results)
        mean = statistics.geometric_mean(ratios)
        parts.append(text(left - 12, y + 4, "end", group.title))
        for ratio in ratios:
            colour = "#1f6fb2" if ratio >= 1 else "#d1600f"
            parts.append(f'<circle cx="{x_of(ratio)}" cy="{y}" r="4" fill="{colour}" opacity="0.6"/>')
        parts.append(f'<path d="M{x_of(mean)} {y - 9}v18" stroke="black" stroke-width="2"/>')
        parts.append(text(right + 50, y + 4, "end", f"{mean:.2f}"))
    return "\n".join([*parts, "</svg>\n"])
