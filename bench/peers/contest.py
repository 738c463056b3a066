"""One row: its contestants' results are compared, and then they are timed in turn."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import limits
import numpy as np
from engine import Engine, EngineError
from numpy.typing import NDArray
from rows import Row, engine_of

# A peer that has twice been this many times slower than another sits out the other rounds.
HOPELESS = 2


@dataclass(frozen=True)
class Outcome:
    seconds: float
    # The fastest, or None if no peer took part.
    peer: str | None
    peer_seconds: float
    # The peer's time over ours, in each round.
    ratios: Sequence[float]
    # The time of the row's bare multiply-adds or copy, and that over ours. 0 if the row states no work.
    limit_seconds: float
    share: float
    peak_bytes: int
    peer_peak_bytes: int

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)


def _norm(x: NDArray[Any]) -> float:
    # Not through BLAS, whose threads would spin in this process.
    return math.sqrt(np.square(x).sum(dtype=np.float64))


def disagreement(ours: Sequence[NDArray[Any]], theirs: Sequence[NDArray[Any]], tolerance: float) -> str | None:
    if not ours or [x.shape for x in ours] != [x.shape for x in theirs]:
        return f"the shapes are {[x.shape for x in ours]} and {[x.shape for x in theirs]}"
    for index, (x, y) in enumerate(zip(ours, theirs, strict=True)):
        if y.dtype.kind != "f":
            if not np.array_equal(x, y):
                return f"result {index} differs in {np.count_nonzero(x != y)} places"
        elif not (difference := _norm(x - y)) <= tolerance * (norm := _norm(y)):
            return f"result {index} differs by {difference:.3g}, and has a norm of {norm:.3g}"
    return None


def summarise(times: Mapping[str, Sequence[float]], peaks: Mapping[str, int]) -> Outcome:
    """`times` has each contestant's time in each round. Times are only divided by those of the same round."""
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    limit = min((name for name in times if engine_of(name) == "limit"), key=medians.__getitem__, default=None)
    peers = (name for name in times if engine_of(name) not in ("ndops", "limit"))
    peer = min(peers, key=medians.__getitem__, default=None)

    def over_ours(name: str) -> list[float]:
        return [theirs / ours for theirs, ours in zip(times[name], times["ndops"], strict=True)]

    return Outcome(
        seconds=medians["ndops"],
        peer=peer,
        peer_seconds=medians[peer] if peer else 0,
        ratios=over_ours(peer) if peer else [],
        limit_seconds=medians[limit] if limit else 0,
        share=statistics.median(over_ours(limit)) if limit else 0,
        peak_bytes=peaks["ndops"],
        peer_peak_bytes=peaks[peer] if peer else 0,
    )


def _drop_hopeless(times: dict[str, list[float]]) -> None:
    peers = {name: min(seconds) for name, seconds in times.items() if engine_of(name) not in ("ndops", "limit")}
    for name, seconds in peers.items():
        if seconds > HOPELESS * min(peers.values()):
            del times[name]


def run(key: str, row: Row, engines: Mapping[str, Engine], rounds: int, seconds: float) -> Outcome:
    """Contestants whose engine isn't given stay out. Raises EngineError if one fails, or disagrees with ndops."""
    if row.fetch:
        row.fetch()
    names = [name for name in (*row.contestants, *limits.contestants(row)) if engine_of(name) in engines]
    try:
        ours = engines["ndops"].ask("prepare", key, "ndops")
        for name in names:
            if name != "ndops":
                theirs = engines[engine_of(name)].ask("prepare", key, name)
                if name in row.contestants and (fault := disagreement(ours, theirs, row.tolerance)):
                    raise EngineError(f"ndops and {name} disagree: {fault}")

        times: dict[str, list[float]] = {name: [] for name in names}
        peaks = dict.fromkeys(names, 0)
        for index in range(rounds):
            for name in list(times)[:: -1 if index % 2 else 1]:
                turn = seconds if name in row.contestants else seconds / 4
                time, peak = engines[engine_of(name)].ask("time", name, turn)
                times[name].append(time)
                peaks[name] = max(peaks[name], peak)
            if index == 1:
                _drop_hopeless(times)
        return summarise(times, peaks)
    finally:
        for name in set(map(engine_of, names)):
            engines[name].ask("release")
