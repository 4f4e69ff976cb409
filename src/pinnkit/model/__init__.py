"""Networks in physical units: scaling, transforms, time windows and the default designs."""

from pinnkit.model.contributions import hybrid_shares
from pinnkit.model.coverage import Coverage, ExtrapolationWarning
from pinnkit.model.designs import (
    FAMILIES,
    Design,
    build,
    build_with,
    catalogue,
    coefficient_fields,
    field_groups,
    networks_of,
    scale_outputs,
)
from pinnkit.model.evaluation import Evaluation, Outputs, chunks, run_together
from pinnkit.model.fields import Branch, Constant, FieldModel, Model
from pinnkit.model.growth import can_widen, layer_inputs, rescale, widened
from pinnkit.model.input_map import InputMap
from pinnkit.model.scaling import Size, apply_sizes, joined_fields, measured_sizes
from pinnkit.model.windows import Marched, Window, breaks_in_time, obstacle_to_marching
