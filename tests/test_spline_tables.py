"""The tables that a KAN keeps between calls survive torch's tracers and transforms, and follow its grid."""

import copy

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from pinnkit.nn import KAN

X = torch.linspace(-1, 1, 9, dtype=torch.float64)[:, None]
TRANSFORMS = {
    "export": lambda kan: torch.export.export(kan, (X,)).module()(X),
    "make_fx": lambda kan: make_fx(kan)(X)(X),
    "compile": lambda kan: torch.compile(kan, backend="eager")(X),
    "jvp": lambda kan: torch.func.jvp(kan, (X,), (X,))[0],
    "vjp": lambda kan: torch.func.vjp(kan, X)[0],
}


@pytest.mark.filterwarnings("ignore:The .grad attribute", "ignore:To copy construct", "ignore:Dynamo")  # torch's own
@pytest.mark.parametrize("is_uniform", [True, False])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_kan_is_transformed_before_and_after_it_has_run(name, is_uniform):
    kan = KAN([1, 1], 3).double()
    if not is_uniform:
        kan.adapt(X**3)
    kan = copy.deepcopy(kan)  # it has not run
    before, direct, after = TRANSFORMS[name](kan), kan(X), TRANSFORMS[name](kan)
    torch.testing.assert_close([before, after], [direct, direct])


def test_loaded_knots_replace_the_kept_tables():
    source, target = KAN([1, 1], 3, smoothness=1.0).double(), KAN([1, 1], 3, smoothness=1.0).double()
    source.adapt(X**3)
    target.adapt(X.exp())
    target(X), target.penalty()
    target.load_state_dict(source.state_dict())
    assert torch.equal(target(X), source(X)) and target.penalty() == source.penalty()
