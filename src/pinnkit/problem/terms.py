"""The terms that a user states."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from pinnkit.geometry import Place
from pinnkit.problem.names import Names
from pinnkit.sampling import Sampler

_OPTIONS = ("on", "weight", "points", "sampler", "name", "exact")
_NO_VALUES = (Place, Sampler, Mapping, list, str, bool, type(None))


@dataclass(kw_only=True, eq=False)
class Term:
    """The options that all terms share.

    on: where the term holds.
    weight: its factor in the loss, the sum of weight × mean squared residual. None balances it automatically.
    points: how many points to draw, or the points themselves, as an `(N, width)` array or a dict by axis.
    sampler: one sampler for all axes, or a dict by axis.
    name: its name in errors, the history and plots.
    exact: whether a Dirichlet, Initial or Periodic condition is built into the network, and not trained.
    """

    on: Place | None = None
    weight: float | None = None
    points: Any = None
    sampler: Sampler | Mapping[str, Sampler] | None = None
    name: str | None = None
    exact: bool = False
    can_be_exact: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.exact is not False and not (self.exact is True and self.can_be_exact):
            raise TypeError(
                f"Term {self.default_name!r}: exact= is True or False, and only Dirichlet, Initial and Periodic can "
                "be exact. Build any other condition in with pk.Field(name, transform=...)."
            )
        if self.on is not None and not isinstance(self.on, Place):
            raise TypeError(
                f"Term {self.default_name!r}: on= needs a place, such as box.face(x=0) or "
                f"box.boundary.where(lambda x: x > 0); got {self.on!r}."
            )
        is_weight = isinstance(self.weight, numbers.Real) and 0 <= float(self.weight) < math.inf
        if self.weight is not None and not is_weight:
            raise ValueError(f"Term {self.default_name!r}: weight= needs a number from 0 up; got {self.weight}.")

    @property
    def default_name(self) -> str:
        return self.name or type(self).__name__.lower()


@dataclass(eq=False)
class Equation(Term):
    """`function(...) = 0`, inside the domain or `on` a place. A system returns a tuple."""

    function: Callable[..., Any]

    @property
    def default_name(self) -> str:
        own = getattr(self.function, "__name__", "")
        return self.name or (own if own.isidentifier() else "equation")


class _ValuesByName(Term):
    """Values go by keyword, or in a dict if a field shares its name with an option."""

    def __init__(self, values: Mapping[str, Any] | None = None, /, **keywords: Any) -> None:
        kind = type(self).__name__
        if not isinstance(values, Mapping | None):
            raise TypeError(f"Name the field, as in {kind}(u=...); got {values!r}.")
        options = {option: keywords.pop(option) for option in _OPTIONS if option in keywords}
        # These could be meant as the values of fields, which only the problem can tell.
        self.doubtful = [key for key, value in options.items() if values is None and not isinstance(value, _NO_VALUES)]
        try:
            super().__init__(**options)
            self.values = dict(**(values or {}), **keywords)
            if not self.values:
                raise TypeError(f"Term {self.default_name!r} names no field. Write {kind}(u=...).")
        except (TypeError, ValueError) as error:
            if not self.doubtful:
                raise
            raise type(error)(f"{error} {self.remedy(self.doubtful[0])}") from None

    def remedy(self, option: str) -> str:
        return f"If {option} is a field, put the values in a dict, as in {type(self).__name__}({{{option!r}: ...}})."


class Dirichlet(_ValuesByName):
    """Values on the boundary: `Dirichlet(u=0, v=lambda x: x)`."""

    can_be_exact = True


class Neumann(_ValuesByName):
    """Outward normal derivatives on the boundary: `Neumann(u=0)`."""


class Robin(_ValuesByName):
    """`Robin(u=(a, b, g))` states a·u + b·∂u/∂n = g. Each of the three is a number or a function."""


class Initial(_ValuesByName):
    """Values at the first time: `Initial(u=lambda x: x, u_t=0)`."""

    can_be_exact = True


@dataclass(eq=False)
class Periodic(Term):
    """The fields, and their derivatives below the equations' order, match at both ends of `axis`."""

    axis: str
    _: KW_ONLY
    fields: tuple[str, ...] | list[str] | None = None
    can_be_exact: ClassVar[bool] = True

    def fields_in(self, names: Names) -> list[str]:
        return [names.declared(field) for field in self.fields or names.inputs]


@dataclass(eq=False)
class Interface(Term):
    """Joins the fields of two materials where their subdomains touch: `Interface("T1", "T2", flux=(k1, k2))`.

    Their values match, and so do k₁·∂T₁/∂n and k₂·∂T₂/∂n. With `flux=None` only the values do.
    """

    first: str
    second: str
    _: KW_ONLY
    flux: tuple[Any, Any] | None


@dataclass(eq=False)
class Integral(Term):
    """The integral of a function over the domain, or over a place, equals `value`: `Integral(lambda u: u**2, 1)`."""

    function: Callable[..., Any] | str
    value: float


class Mean(Integral):
    """The mean of a function over the domain, or over a place, equals `value`: `Mean("p", 0)`."""


@dataclass(eq=False)
class Observations(Term):
    """Readings, as a dict of arrays or a pandas DataFrame with a column for each axis and each thing read.

    sigma: the noise's standard deviation: a number, one per reading, or a dict of these by column, where
        the name of another column also serves. None estimates it.
    columns: what a table's column holds, where its heading does not say: a name such as "t" or "u_x",
        a function such as `lambda k, u_x: -k * u_x`, or None to leave it out.
    """

    table: Any
    sigma: Any = None
    _: KW_ONLY
    columns: Mapping[Any, Any] | None = None
