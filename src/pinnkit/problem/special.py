"""SymPy's special functions by name: values from SciPy, and slopes from SymPy's own rules.

torch lacks most of them, and its Bessel and Airy functions are inaccurate or have no gradient.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.special as sp
import sympy


def _lambert_w(z: np.ndarray, branch: Any = 0) -> np.ndarray:
    values = sp.lambertw(z, np.asarray(branch).astype(int))
    return np.where(values.imag == 0, values.real, np.nan)


# By SymPy's name, and with its order of arguments.
VALUES: dict[str, Callable[..., Any]] = {
    **{name: getattr(sp, name) for name in ("gamma", "loggamma", "beta", "erfi", "erfinv", "erfcinv", "zeta")},
    **{"besselj": sp.jv, "bessely": sp.yv, "besseli": sp.iv, "besselk": sp.kv, "LambertW": _lambert_w},
    **{"legendre": sp.eval_legendre, "chebyshevt": sp.eval_chebyt, "chebyshevu": sp.eval_chebyu},
    **{"laguerre": sp.eval_laguerre, "assoc_laguerre": sp.eval_genlaguerre, "jacobi": sp.eval_jacobi},
    **{"gegenbauer": sp.eval_gegenbauer, "binomial": sp.binom, "Ei": sp.expi, "elliptic_k": sp.ellipk},
    "elliptic_e": lambda *arguments: (sp.ellipe if len(arguments) == 1 else sp.ellipeinc)(*arguments),
    "elliptic_f": sp.ellipkinc,
    "factorial": lambda z: sp.gamma(z + 1),
    "polygamma": lambda n, z: np.where(n % 1, np.nan, sp.polygamma(n, z)),
    "lowergamma": lambda s, z: sp.gammainc(s, z) * sp.gamma(s),
    "uppergamma": lambda s, z: sp.gammaincc(s, z) * sp.gamma(s),
    "expint": lambda n, z: np.where(n % 1, np.nan, sp.expn(n.astype(int), z)),
    "jn": lambda n, z: np.where(n % 1, np.nan, sp.spherical_jn(n.astype(int), z)),
    "yn": lambda n, z: np.where(n % 1, np.nan, sp.spherical_yn(n.astype(int), z)),
    "li": lambda z: sp.expi(np.log(z)),
    "airyai": lambda z: sp.airy(z)[0],
    "airyaiprime": lambda z: sp.airy(z)[1],
    "airybi": lambda z: sp.airy(z)[2],
    "airybiprime": lambda z: sp.airy(z)[3],
    "fresnels": lambda z: sp.fresnel(z)[0],
    "fresnelc": lambda z: sp.fresnel(z)[1],
    "Si": lambda z: sp.sici(z)[0],
    "Ci": lambda z: np.where(z < 0, np.nan, sp.sici(z)[1]),
    "Shi": lambda z: sp.shichi(z)[0],
    "Chi": lambda z: np.where(z < 0, np.nan, sp.shichi(z)[1]),
}

# SymPy's own slopes of these are 0/0 at zero, where a field often starts.
_SLOPES_AT_ZERO: dict[str, Callable[..., Any]] = {
    "LambertW": lambda *arguments: sympy.exp(-sympy.LambertW(*arguments)) / (1 + sympy.LambertW(*arguments)),
    "Si": sympy.sinc,
    "jn": lambda n, z: (n * sympy.jn(n - 1, z) - (n + 1) * sympy.jn(n + 1, z)) / (2 * n + 1),
}


def derivative(name: str, symbols: Sequence[Any], position: int) -> Any:
    """The derivative of a function in one of its arguments, as an expression."""
    slope = getattr(sympy, name)(*symbols).diff(symbols[position])
    if slope.has(sympy.Derivative, sympy.Subs, sympy.meijerg):
        raise ValueError(
            f"{name} has no known derivative in its argument {position + 1}, so that cannot hold a field or an "
            "unknown. Use a number or a function of the coordinates there."
        )
    return _SLOPES_AT_ZERO[name](*symbols) if name in _SLOPES_AT_ZERO else slope
