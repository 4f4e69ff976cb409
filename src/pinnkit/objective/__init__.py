"""Points, weights, the residual vector and its Jacobian."""

from pinnkit.objective.assembly import assemble, checked_device
from pinnkit.objective.batch import Batch, IntegralBatch, expression_batch, expression_gradients
from pinnkit.objective.collocation import Collocation, Rng, default_count, rows_for
from pinnkit.objective.entries import entries_of
from pinnkit.objective.linearisation import MOST_HELD_BYTES, MOST_JACOBIAN_ENTRIES, held, needed_bytes, require_memory
from pinnkit.objective.objective import Objective
from pinnkit.objective.review import Finding, Review, field_sizes
from pinnkit.objective.sizes import estimate_sizes, resting_model, rms, unit_size
from pinnkit.objective.spectrum import given_frequencies
from pinnkit.objective.system import unpenalised_copy
from pinnkit.objective.weighting import Prior, keyed_by, listed_by, weighs_readings
