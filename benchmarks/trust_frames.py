"""Random units and zeros, in which a problem written without dimensions is stated to the library."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import pinnkit as pk


class Frame:
    """An axis is origin + scale·s and a field is zero + size·v, where s and v are what the families work with.

    The space axes share one scale. With `ball=True` they hold the unit disc or ball.
    """

    def __init__(self, draw, fields=("u",), ball=False, **ranges):
        self.fields, self.ball, self.ranges = fields, ball, ranges
        space = [axis for axis in ranges if axis != "t"]
        self.scale, self.origin = {}, {}
        for label, axes in {"L": space, "T": [axis for axis in ranges if axis == "t"]}.items():
            if not axes:
                continue
            if any(math.isinf(ranges[axis][1]) for axis in axes):
                scale = draw.log_uniform(1e-3, 1e3)
            else:
                scale = draw.choice(1.0, draw.log_uniform(1e-6, 1e6))
            shift = draw.choice(0, 0, 0, draw.choice(-1, 1) * draw.log_uniform(0.5, 100))
            draw.note(**{label: scale}, **({f"{axes[0]}0/{label}": shift} if shift else {}))
            for axis in axes:
                self.scale[axis], self.origin[axis] = scale, shift * scale
        self.length = self.scale[space[0]] if space else None
        self.size = {name: draw.choice(1.0, draw.log_uniform(1e-6, 1e6)) for name in fields}
        offset = draw.choice(0, 0, 293, 1000)
        self.zero = {name: offset * size for name, size in self.size.items()}
        self.factor = draw.choice(1.0, draw.log_uniform(1e-6, 1e6))
        draw.note(U=self.size[fields[0]], F=self.factor)
        draw.notes += [f"+{offset}U"] * bool(offset)

        if ball:
            shape = pk.Disk if len(ranges) == 2 else pk.Ball
            self.domain = shape(center=tuple(self.origin.values()), radius=self.length)
        else:
            self.domain = pk.Box(**{axis: tuple(self.stated(axis, s) for s in ends) for axis, ends in ranges.items()})

    def stated(self, axis, s):
        return self.origin[axis] + self.scale[axis] * s

    def unit(self, name):
        """The zero and the size of an axis, a field, `lap_u` or a derivative such as `u_xt`."""
        if name in self.ranges:
            return self.origin[name], self.scale[name]
        if name in self.fields:
            return self.zero[name], self.size[name]
        head, tail = name.split("_")
        if head == "lap":
            return 0.0, self.size[tail] / self.length**2
        return 0.0, self.size[head] / math.prod(self.scale[axis] for axis in tail)

    def plain(self, name, value):
        zero, size = self.unit(name)
        return (value - zero) / size

    def _restated(self, function, zero, size):
        """zero + size·function, as a number or as a function of the same names in the stated units."""
        if not callable(function):
            return zero + size * function
        signature = inspect.signature(function)

        def restated(*arguments, **keywords):
            given = signature.bind(*arguments, **keywords).arguments
            return zero + size * function(**{name: self.plain(name, value) for name, value in given.items()})

        restated.__signature__ = signature
        return restated

    def _values(self, values):
        return {name: self._restated(value, *self.unit(name)) for name, value in values.items()}

    def face(self, **at):
        return self.domain.face(**{axis: self.stated(axis, s) for axis, s in at.items()})

    def equation(self, residual):
        return pk.Equation(self._restated(residual, 0.0, self.factor))

    def initial(self, **values):
        return pk.Initial(**self._values(values))

    def dirichlet(self, on=None, **values):
        return pk.Dirichlet(on=on, **self._values(values))

    def neumann(self, on=None, *, u):
        return pk.Neumann(on=on, u=self._restated(u, 0.0, self.size["u"] / self.length))

    def robin(self, on, biot, ambient):
        """∂u/∂n = −biot·(u − ambient)."""
        return pk.Robin(on=on, u=(biot, self.length, biot * (self.zero["u"] + self.size["u"] * ambient)))


@dataclass
class Setup:
    """What a family returns. The truth, the marks and the reach have no dimensions."""

    frame: Frame
    terms: list
    truth: Callable  # of the axes; an array, or a tuple with one for each field
    marks: dict = field(default_factory=dict)  # by axis, the (centre, width) of whatever is narrow
    reach: dict = field(default_factory=dict)  # by unbounded axis, the range on which the solution varies
