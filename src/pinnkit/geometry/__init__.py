"""Domains and the places in them. Points are float64 NumPy arrays with one column per coordinate."""

from pinnkit.geometry.axes import TIME, Axes, as_floats
from pinnkit.geometry.box import Box, Parameters
from pinnkit.geometry.charts import Carried, Chart
from pinnkit.geometry.clipping import clip
from pinnkit.geometry.curves import as_pairs
from pinnkit.geometry.domain import Compound, Domain, Product, multiply
from pinnkit.geometry.functions import (
    DeviceGuard,
    OneDevice,
    call_in_double,
    call_on_arrays,
    parameter_defaults,
    require_names,
    try_in_double,
    unknown_name,
)
from pinnkit.geometry.patches import Patch, Patches
from pinnkit.geometry.places import Place, Points, Selection
from pinnkit.geometry.shapes import Ball, Disk, Polygon
from pinnkit.geometry.spelling import as_declared, identifier
