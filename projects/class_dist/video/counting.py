"""Counting tracks by the side of a line on which they start and end, as Kay et al. do."""

import math
from collections import Counter
from dataclasses import dataclass

from class_dist.errors import UserError
from class_dist.video.rows import Rows

MIN_TRAVEL = 0.05  # Like the line, in fractions of the frame's width and height.
Point = tuple[float, float]


@dataclass(frozen=True)
class Line:
    """Through two points, and on past them."""

    start: Point = (0.5, 0.0)
    end: Point = (0.5, 1.0)

    @classmethod
    def parse(cls, text: str | float) -> "Line":
        """`0.5` or `x=0.5` is upright, `y=0.5` is level, and `x0,y0,x1,y1` has any slant."""
        axis, _, stated = str(text).replace(" ", "").lower().rpartition("=")
        try:
            values = [float(value) for value in stated.split(",")]
        except ValueError:
            values = []
        if all(0 <= value <= 1 for value in values):
            match axis, values:
                case "" | "x", [x] if 0 < x < 1:
                    return cls((x, 0.0), (x, 1.0))
                case "y", [y] if 0 < y < 1:
                    return cls((0.0, y), (1.0, y))
                case "", [x0, y0, x1, y1] if (x0, y0) != (x1, y1):
                    return cls((x0, y0), (x1, y1))
        raise UserError(
            "The counting line is x=0.5, y=0.5 or two points x0,y0,x1,y1, in fractions of the "
            f"frame; not {text!r}."
        )

    def __str__(self) -> str:
        return ",".join(map(str, (*self.start, *self.end)))

    @property
    def _upright(self) -> bool:
        return abs(self.end[1] - self.start[1]) >= abs(self.end[0] - self.start[0])

    @property
    def directions(self) -> tuple[str, str]:
        return ("left", "right") if self._upright else ("up", "down")

    def _side(self, point: Point) -> bool:
        """True to the right of it or below it, and on it."""
        across, along = (0, 1) if self._upright else (1, 0)
        slope = (self.end[across] - self.start[across]) / (self.end[along] - self.start[along])
        return point[across] >= self.start[across] + slope * (point[along] - self.start[along])

    def crossing(self, first: Point, last: Point) -> str | None:
        if math.dist(first, last) < MIN_TRAVEL or self._side(first) == self._side(last):
            return None
        return self.directions[self._side(last)]


class Tally:
    """Counts by class and direction, from a clip's frames in order.

    A track that has been absent for over `max_gap` frames is counted and forgotten.
    """

    def __init__(self, line: Line, size: tuple[int, int], max_gap: float = math.inf) -> None:
        self._line, self._size, self._max_gap = line, size, max_gap
        self._counts: Counter[tuple[int, str]] = Counter()
        self._step = 0
        # By id, the one seen longest ago first: its step then, its class, its first and last place.
        self._open: dict[float, tuple[int, int, Point, Point]] = {}

    def add(self, rows: Rows) -> None:
        self._step += 1
        for _, id, x0, y0, x1, y1, _, kind in rows.tolist():
            centre = ((x0 + x1) / 2 / self._size[0], (y0 + y1) / 2 / self._size[1])
            first = self._open.pop(id)[2] if id in self._open else centre
            self._open[id] = (self._step, int(kind), first, centre)
        while self._open:
            id, (step, kind, first, last) = next(iter(self._open.items()))
            if self._step - step <= self._max_gap:
                break
            del self._open[id]
            if direction := self._line.crossing(first, last):
                self._counts[kind, direction] += 1

    def counts(self) -> Counter[tuple[int, str]]:
        """As they would be if the clip ended here."""
        ends = [(kind, self._line.crossing(*places)) for _, kind, *places in self._open.values()]
        return self._counts + Counter((kind, way) for kind, way in ends if way)

    def totals(self) -> dict[str, int]:
        """By direction, over the classes."""
        counts = self.counts().items()
        return {d: sum(n for (_, way), n in counts if way == d) for d in self._line.directions}
