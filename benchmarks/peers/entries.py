"""Who takes part. An entry is a file `with_<module>.py` and the options to call it with.

Such a file has `solve(race, **options)` for the time to an error, and `step(laps, **options)` for the Adam step.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Entry:
    title: str
    module: str
    package: str
    networks: tuple[str, ...] = ()  # whose Adam step is timed
    solves: bool = True
    options: dict = field(default_factory=dict)
    environment: dict = field(default_factory=dict)

    @property
    def is_peer(self):
        return self.module != "pinnkit"


NETWORKS = ("MLP", "KAN", "HPKM")
TARGETS = (1e-3, 1e-5)

ENTRIES = {
    "pinnkit": Entry("pinnkit", "pinnkit", "pinnkit"),
    "pinnkit-compiled": Entry("pinnkit, compiled", "pinnkit", "pinnkit", NETWORKS, False, {"compile": True}),
    "pinnkit-uncompiled": Entry("pinnkit, uncompiled", "pinnkit", "pinnkit", NETWORKS, False, {"compile": False}),
    "scimba-eng": Entry("ScimBa, natural gradient", "scimba", "scimba", options={"optimiser": "ENG"}),
    "scimba-broyden": Entry("ScimBa, SS-Broyden", "scimba", "scimba", options={"optimiser": "SS-Broyden"}),
    "scimba-adam": Entry("ScimBa", "scimba", "scimba", ("MLP",), False),
    "deepxde-torch": Entry("DeepXDE, torch", "deepxde", "deepxde", ("MLP",), environment={"DDE_BACKEND": "pytorch"}),
    "deepxde-jax": Entry("DeepXDE, JAX", "deepxde", "deepxde", ("MLP",), environment={"DDE_BACKEND": "jax"}),
    "pina": Entry("PINA", "pina", "pina-mathlab", ("MLP", "KAN")),
    "autograd": Entry("Nested autograd", "autograd", "torch", ("MLP",)),
    "pykan": Entry("pykan", "pykan", "pykan", ("KAN",)),
    "jaxkan": Entry("jaxKAN", "jaxkan", "jaxkan", ("KAN",)),
}
