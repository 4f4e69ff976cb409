"""Boundaries of compounds, and interfaces: the parts of operands' boundaries with the right sets on either side."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pinnkit.geometry.charts import Carried
from pinnkit.geometry.curves import Curves, as_pairs
from pinnkit.geometry.patches import Patches
from pinnkit.geometry.places import Place, Subset, Union
from pinnkit.geometry.planar import OFF_CENTRE, Outline
from pinnkit.geometry.points import Points
from pinnkit.geometry.region import Region

# From the points just behind and just ahead of a surface: 1 keeps its normal, -1 turns it round, 0 drops the point.
SideTest = Callable[[np.ndarray, np.ndarray], np.ndarray]


def boundary_sign(domain: Region, behind: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """1 where the step ahead leaves the domain, -1 where it enters, and 0 elsewhere."""
    covered = domain.covers(np.concatenate([behind, ahead])).astype(int)
    return covered[: len(behind)] - covered[len(behind) :]


def _interface_sign(domain: Region, other: Region, behind: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    signs = boundary_sign(domain, behind, ahead)
    return signs * other.covers(np.where(signs[:, None] > 0, ahead, behind))


def _unshared(test: SideTest, earlier: Sequence[Region], behind: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """Where boundaries coincide, the first operand's counts."""
    signs = test(behind, ahead)
    for operand in earlier:
        signs = signs * (boundary_sign(operand, behind, ahead) == 0)
    return signs


class SurfacePart(Subset):
    """The part of a surface that a side test keeps. `domain` sets how far to either side it looks."""

    def __init__(self, surface: Place, domain: Region, test: SideTest) -> None:
        super().__init__(surface)
        self.step, self.margin, self.test = domain.rounding_step, domain.margin, test

    def sift(self, points: Points) -> Carried:
        step = self.step * points.normals
        return _turned(points, self.test(points.coordinates - step, points.coordinates + step))

    def _sift_loosely(self, points: Points) -> Carried:
        # At a corner the probes run along another face, so they are also tried a little way off along this one.
        normals, signs = points.normals, np.zeros(len(points), dtype=int)
        shifts = np.random.default_rng(0).choice([-2.0, 2.0], (8, self.axes.width)) * self.margin
        for reach, shift in [(self.step, 0 * self.step), *((2 * self.margin, s) for s in (*shifts, *-shifts))]:
            if not len(rows := np.flatnonzero(signs == 0)):
                break
            centres = points.coordinates[rows] + shift - (normals[rows] @ shift)[:, None] * normals[rows]
            signs[rows] = self.test(centres - reach * normals[rows], centres + reach * normals[rows])
        return _turned(points, signs)


def _turned(points: Points, signs: np.ndarray) -> Carried:
    return Points(points.coordinates, signs[:, None] * points.normals + 0.0), signs != 0


def smooth_parts(place: Place) -> list[Place]:
    """A place in parts that each give one normal at a corner."""
    if isinstance(place, Union):
        return [part for member in place.parts for part in smooth_parts(member)]
    if isinstance(place, Patches):
        return [Patches(place.axes, [patch], place.margin) for patch in place.patches]
    return [place]


def trace(domain: Region, test: SideTest, cutters: Sequence[Region] = ()) -> Place:
    """What a side test keeps of the operands' boundaries. Its sign changes only on those or on the `cutters`'."""
    operands = domain.operands
    low, high = np.array([o.low - domain.margin for o in operands]), np.array([o.high for o in operands])
    tests = []
    for index in range(len(operands)):
        near = ((low[:index] <= high[index]) & (low[index] <= high[:index])).all(axis=1)
        tests.append(partial(_unshared, test, [operands[other] for other in np.flatnonzero(near).tolist()]))
    if domain.axes.width == len(domain.axes.space_columns) == 2:
        outlines = [outline for o in (*operands, *cutters) if (outline := o.outline) is not None]
        if len(outlines) == len(operands) + len(cutters):
            return Outline(domain.axes, _trace_curves(outlines, tests, domain.rounding_step), domain.margin)
    pairs = zip(operands, tests, strict=True)
    return Union(domain.axes, [SurfacePart(part, domain, own) for o, own in pairs for part in smooth_parts(o.boundary)])


def _trace_curves(outlines: Sequence[Curves], tests: Sequence[SideTest], rounding_step: np.ndarray) -> Curves:
    """Cut the curves where they meet. Each piece is then kept or dropped whole."""
    curves, tolerance = Curves.concatenate(outlines), rounding_step.min() / 4
    rows, _, s = curves.meetings(tolerance)
    pieces, parents = curves.split(rows, s, tolerance)
    owners = np.repeat(range(len(outlines)), [len(outline) for outline in outlines])[parents]
    centres, steps = as_pairs(pieces.point(OFF_CENTRE)), rounding_step * as_pairs(pieces.normal(OFF_CENTRE))
    signs = np.zeros(len(pieces))
    for index, test in enumerate(tests):
        own = owners == index
        signs[own] = test(centres[own] - steps[own], centres[own] + steps[own])
    return pieces.between((signs < 0) * 1.0, (signs > 0) * 1.0)[signs != 0]


def interface(domain: Region, other: Region) -> Place:
    """Where `other` lies just outside `domain`."""
    place = trace(domain, partial(_interface_sign, domain, other), other.operands)
    if isinstance(place, Union):
        place = Union(place.axes, [part for part in place.parts if len(part.survey)])
    if not place.pieces:
        raise ValueError(
            f"The boundary of {domain} does not touch {other}. Give them a common edge; "
            "around an inclusion, write inclusion.interface(whole - inclusion)."
        )
    return place
