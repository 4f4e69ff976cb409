"""A problem's domain, fields and unknowns in a file."""

from functools import reduce

import numpy as np

from pinnkit.geometry import Axes, Ball, Box, Compound, Disk, Domain, Polygon, Product
from pinnkit.io.container import Document, require
from pinnkit.problem import Field, Formula, Setting, Unknown

_OPERATORS = {"difference": "-", "union": "|", "intersection": "&"}


def describe_domain(domain: Domain) -> Document:
    axes = list(domain.axes)
    if isinstance(domain, Box):
        bounds = [ends.tolist() for ends in domain.bounds.values()]
        return {"kind": "box", "axes": axes, "bounds": bounds, "parameters": sorted(domain.axes.parameters)}
    if isinstance(domain, Ball):
        kind = "disk" if isinstance(domain, Disk) else "ball"
        return {"kind": kind, "axes": axes, "centre": domain.center.tolist(), "radius": domain.radius}
    if isinstance(domain, Polygon):
        return {"kind": "polygon", "axes": axes, "vertices": domain.vertices.tolist()}
    if isinstance(domain, Compound):
        kind = next(name for name, operator in _OPERATORS.items() if operator == domain.operator)
        return {"kind": kind, "axes": axes, "parts": list(map(describe_domain, domain.members))}
    if isinstance(domain, Product):
        return {"kind": "product", "axes": axes, "parts": list(map(describe_domain, domain.factors))}
    raise TypeError(f"A {type(domain).__name__} cannot be saved. Build the domain from pinnkit's boxes and shapes.")


def restore_domain(saved: Document) -> Domain:
    kind, axes = saved["kind"], saved["axes"]
    if kind == "box":
        return Box.on(Axes(dict.fromkeys(axes), saved["parameters"]), dict(zip(axes, saved["bounds"], strict=True)))
    if kind in ("disk", "ball"):
        return (Disk if kind == "disk" else Ball)(saved["centre"], saved["radius"], axes=axes)
    if kind == "polygon":
        return Polygon(saved["vertices"], axes=axes)
    parts = list(map(restore_domain, saved["parts"]))
    if kind != "product":
        return Compound(_OPERATORS[kind], parts)
    merged = reduce(Axes.merged, (part.axes for part in parts))
    return Product(parts, Axes({name: merged.sizes[name] for name in axes}, merged.parameters))


def describe_formula(formula: Formula | None) -> list | None:
    return None if formula is None else list(formula.steps[formula.inputs :])


def restore_formula(steps: list, axes: Axes) -> Formula:
    return Formula(axes.width + 1, [*[["input", [], {}]] * (axes.width + 1), *steps])


def describe_setting(setting: Setting) -> Document:
    fields = [
        {
            "name": name,
            "inputs": list(setting.names.inputs[name]),
            "positive": bool(field.positive),
            "support": describe_domain(setting.supports[name]) if name in setting.supports else None,
            "periodic_columns": list(setting.embedded.get(name, ())),
            "transform": describe_formula(setting.transforms.get(name)),
        }
        for name, field in setting.fields.items()
    ]
    unknowns = [
        {"name": name, "initial": float(unknown.initial), "bounds": list(map(float, unknown.limits))}
        for name, unknown in setting.unknowns.items()
    ]
    focus = {"centre": setting.centre.tolist(), "spread": setting.spread.tolist(), "tail": setting.tail_stretch}
    outline = {"domain": describe_domain(setting.domain), "fields": fields, "unknowns": unknowns, "focus": focus}
    return outline | {"periodic": {name: list(columns) for name, columns in setting.periodic.items()}}


def restore_setting(saved: Document) -> Setting:
    fields, focus = {field["name"]: field for field in saved["fields"]}, saved["focus"]
    setting = Setting(
        restore_domain(saved["domain"]),
        [Field(name, field["inputs"], field["positive"]) for name, field in fields.items()],
        {u["name"]: Unknown(u["initial"], bounds=tuple(u["bounds"])) for u in saved["unknowns"]},
    )
    setting.centre, setting.spread = np.array([focus["centre"], focus["spread"]], dtype=float)
    require(setting.centre.shape == (setting.axes.width,), "the focus does not match the axes")
    setting.tail_stretch = float(focus["tail"])
    # Fields on equal subdomains share one object, as they do in a problem.
    homes = {repr(f["support"]): restore_domain(f["support"]) for f in fields.values() if f["support"]}
    setting.supports = {name: homes[repr(f["support"])] for name, f in fields.items() if f["support"]}
    setting.embedded = {name: tuple(f["periodic_columns"]) for name, f in fields.items() if f["periodic_columns"]}
    setting.periodic = {name: tuple(columns) for name, columns in saved["periodic"].items()}
    finite = np.flatnonzero(np.isfinite(setting.domain.high - setting.domain.low))
    require(all(set(own) <= set(finite) for own in setting.periodic.values()), "a periodic axis is not finite")
    setting.transforms = {n: restore_formula(f["transform"], setting.axes) for n, f in fields.items() if f["transform"]}
    return setting
