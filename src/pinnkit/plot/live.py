"""A picture in a notebook that follows training."""

import io
import math
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pinnkit.inference.result import Result
from pinnkit.plot.canvas import Figure, panels
from pinnkit.plot.fields import field
from pinnkit.plot.training import loss

_PAUSE_PER_DRAWING = 4  # keeps drawing to a fifth of the time


def _field_and_loss(solution: Result) -> Figure:
    figure, (left, right) = panels(2)
    field(solution, ax=left)
    loss(solution, ax=right)
    return figure


class Live:
    """A callback that redraws one picture in a notebook: `pk.solve(problem, callbacks=[pk.plot.Live()])`.

    draw: a function from the solution so far to a figure or axes. By default, the first field and the loss.
    every: the least number of seconds between two pictures. A finished solution is always drawn.
    """

    def __init__(self, draw: Callable[[Any], Any] = _field_and_loss, *, every: float = 1.0) -> None:
        if not callable(draw) or not every >= 0:
            raise ValueError(f"Live needs a function that draws, and every= from 0 up; got {draw!r} and {every!r}.")
        self.draw, self.every = draw, every
        self._output: Any = None
        self._due = -math.inf
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._has_notebook = hasattr(shell, "kernel")
        if not self._has_notebook:
            warnings.warn("pk.plot.Live draws only in a notebook. Elsewhere, call solution.plot().", stacklevel=2)

    def __call__(self, solution: Result) -> None:
        started = time.perf_counter()
        if not self._has_notebook or (started < self._due and solution.status.reason == "running"):
            return
        from IPython.display import Image, display

        image = Image(self._picture(solution))
        if self._output is None:
            self._output = display(image, display_id=True)
        else:
            self._output.update(image)
        now = time.perf_counter()
        self._due = now + max(self.every, _PAUSE_PER_DRAWING * (now - started))

    def _picture(self, solution: Result) -> bytes:
        import matplotlib.pyplot as plt

        drawn = np.ravel(self.draw(solution))[0]
        if not hasattr(drawn, "figure"):
            raise TypeError(f"The function given to Live returned {drawn!r}. Return the figure or axes that it drew.")
        with io.BytesIO() as file:
            drawn.figure.savefig(file, format="png", dpi=90)
            plt.close(drawn.figure)  # or the notebook would show every picture again when the cell ends
            return file.getvalue()
