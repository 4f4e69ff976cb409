"""A stand-in for a CUDA device, so that device faults show on a machine with no GPU.

Tensors stay on the CPU, and a mark on their storage says that they are on the device. Every call from Python is held
to CUDA's rules. What torch does inside a call, such as a backward pass, is not seen.
"""

import sys
import traceback
import warnings
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import torch._dynamo  # imported under the mock, it would keep the stand-ins for torch.cuda's functions
from torch import Tensor
from torch._C import _functorch
from torch.overrides import TorchFunctionMode, _get_current_function_mode, _pop_mode_temporarily
from torch.utils import _device

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)

# The host must wait for these: it needs their values, the size of their result, or their error code.
_WAITING = """
    item tolist __bool__ __float__ __int__ __index__ __contains__ __format__ __repr__ equal allclose is_nonzero
    nonzero argwhere masked_select unique unique_consecutive bincount
    linalg_cholesky linalg_inv linalg_solve linalg_lu_factor linalg_ldl_factor linalg_lstsq linalg_pinv linalg_svd
    linalg_svdvals linalg_eig linalg_eigh linalg_eigvals linalg_eigvalsh linalg_matrix_rank linalg_cond
    cholesky inverse pinverse svd
"""
_WAITS = set(_WAITING.split())
_FROM_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}
_OF_ANY_DEVICES = {"_has_compatible_shallow_copy_type", "__set__", "view_as", "expand_as", "reshape_as", "backward"}
# Unlike arithmetic, these take no CPU scalar.
_STRICT = {"cat", "stack", "hstack", "vstack", "column_stack", "searchsorted", "bucketize"}


def _tensors(items):
    for item in items:
        if isinstance(item, Tensor):
            yield item
        elif isinstance(item, list | tuple):
            yield from _tensors(item)


def _storage(tensor):
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def _is_marked(tensor):
    return hasattr(_storage(tensor), "is_on_mock")


def _mark(result):
    for tensor in _tensors([result]):
        _storage(tensor).is_on_mock = True
    return result


def _caller():
    """The innermost line outside torch and this file."""
    ours = (str(Path(torch.__file__).parent), __file__)
    frame, line = next(pair for pair in traceback.walk_stack(sys._getframe()) if not _file(pair[0]).startswith(ours))
    return f"{Path(_file(frame)).name}:{line}"


def _file(frame):
    return frame.f_code.co_filename


class MockCuda(TorchFunctionMode):
    """`with MockCuda().installed():` makes "cuda" a device."""

    def __init__(self):
        self._syncs, self._rng = None, np.random.default_rng(0)

    @contextmanager
    def installed(self):
        answers = {
            "device_count": 1,
            "current_device": 0,
            "mem_get_info": (2**33, 2**34),
            **dict.fromkeys(["set_device", "empty_cache", "get_rng_state", "set_rng_state"]),
        }
        with ExitStack() as stack:
            for name, answer in answers.items():
                stack.enter_context(patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
            stack.enter_context(patch.object(torch.cuda, "is_available", self._is_available))
            stack.enter_context(patch.object(torch.cuda, "synchronize", lambda *_: self._wait("synchronize")))
            stack.enter_context(patch.object(torch.cuda, "device", lambda _: nullcontext()))
            stack.enter_context(patch.object(torch._C, "DisableTorchFunction", self._alone))
            yield stack.enter_context(self)

    @staticmethod
    def _is_available():
        """Torch itself is told the truth, since it would remember the answer and call the driver."""
        return not sys._getframe(1).f_globals["__name__"].startswith("torch")

    @contextmanager
    def _alone(self):
        """Switching off torch's modes does not switch off a device."""
        with ExitStack() as stack:
            while _get_current_function_mode() not in (self, None):
                stack.enter_context(_pop_mode_temporarily())
            yield stack.enter_context(torch._C.DisableTorchFunctionSubclass())

    @contextmanager
    def syncs(self):
        """A list that gets the place of each call at which the host waits for the device."""
        self._syncs = []
        try:
            yield self._syncs
        finally:
            self._syncs = None

    def _wait(self, name):
        if self._syncs is not None:
            self._syncs.append(f"{name} at {_caller()}")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            tensors = list(_tensors((*args, *kwargs.values())))
            marks = list(map(_is_marked, tensors))
        if name == "__get__":
            return self._attribute(function, args[0], marks[0])
        if name == "_parse_to":  # how a module reads `to(tensor)`
            device, *others = function(*args, **kwargs)
            return CUDA if any(marks) else device, *others
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, *args, **kwargs)
        if name in _FROM_DATA or kwargs.get("device") is not None or function in _device._device_constructors():
            return self._made(function, args, kwargs, marks)
        if not any(marks) or name in _OF_ANY_DEVICES:
            result = function(*args, **kwargs)
            return self._gradients(args[1], result) if function is torch.autograd.grad else result
        if function is torch.autograd.grad:
            return self._gradients(args[1], function(*args, **kwargs))
        if name in ("numpy", "__array__"):
            raise TypeError(
                "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the tensor to host "
                "memory first."
            )
        self._require_device_generator(kwargs)
        if name in ("__getitem__", "__setitem__"):
            self._index(*args)
        elif name == "copy_":
            if not all(marks):
                self._wait("copy_")
        elif any(not mark and (t.ndim or name in _STRICT) for t, mark in zip(tensors, marks, strict=True)) or (
            name.endswith("_") and not name.startswith("_") and not marks[0]
        ):
            raise self._mixed(name)
        if name in _WAITS or (name == "where" and len(args) == 1) or (name == "repeat_interleave" and len(marks) > 1):
            self._wait(name)
        if name in ("scatter_add", "scatter_add_") and len(args) == 4:  # threads add in no fixed order
            target, dim, index, source = args
            order = torch.from_numpy(self._rng.permutation(index.shape[dim]))
            args = target, dim, index.index_select(dim, order), source.index_select(dim, order)
        result = function(*args, **kwargs)
        return result if name == "copy_" else _mark(result)

    @staticmethod
    def _mixed(name):
        return RuntimeError(
            f"Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu! ({name})"
        )

    @staticmethod
    def _require_device_generator(kwargs):
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")

    @staticmethod
    def _attribute(getter, tensor, is_marked):
        if not is_marked:
            return getter(tensor)
        answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
        name = getattr(getter.__self__, "__name__", "")
        return answers[name] if name in answers else _mark(getter(tensor))

    @staticmethod
    def _gradients(inputs, gradients):
        inputs = list(_tensors([inputs]))
        if len(set(map(_is_marked, inputs))) > 1 or any(map(_is_marked, _tensors(gradients))):
            gradients = tuple(g if g is None else g.clone() for g in gradients)  # they may share their storage
        return tuple(_mark(g) if _is_marked(own) else g for own, g in zip(inputs, gradients, strict=True))

    def _moved(self, name, tensor, *args, **kwargs):
        copy, was_marked = kwargs.pop("copy", False), _is_marked(tensor)
        if name in ("cpu", "cuda"):
            is_marked, dtype = name == "cuda", None
        elif args and isinstance(args[0], Tensor):
            is_marked, dtype = _is_marked(args[0]), args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            if device is not None and device.type not in ("cpu", "cuda"):
                return tensor.to(*args, **kwargs)
            is_marked = was_marked if device is None else device.type == "cuda"
        if is_marked != was_marked and tensor.numel():
            self._wait("upload" if is_marked else "download")
        result = tensor.to(dtype=dtype or tensor.dtype, copy=copy or is_marked != was_marked)
        return _mark(result) if is_marked else result

    def _made(self, function, args, kwargs, marks):
        """A call that may name a device."""
        name, device = function.__name__, kwargs.get("device")
        if device is None and function in _device._device_constructors():
            device = _device.CURRENT_DEVICE
        if device is not None and torch.device(device).type not in ("cpu", "cuda"):
            return function(*args, **kwargs)
        is_marked = any(marks[:1]) if device is None else torch.device(device).type == "cuda"
        result = function(*args, **kwargs | {"device": CPU})
        if name in _FROM_DATA and result.numel():
            data = args[name == "new_tensor"]
            sources = list(map(_is_marked, _tensors([data])))
            if not isinstance(data, Tensor) and any(sources):
                is_marked = is_marked and (device is not None or name == "new_tensor")
            if is_marked != (isinstance(data, Tensor) and sources[0]):
                self._wait("upload" if is_marked else "download")
                result = result.clone() if name in ("as_tensor", "asarray") else result
        if is_marked:
            self._require_device_generator(kwargs)
        return _mark(result) if is_marked else result

    def _index(self, tensor, key, value=None):
        keys = key if isinstance(key, tuple) else (key,)
        arrays = [k for k in keys if isinstance(k, list | range | np.ndarray | Tensor)]
        on_device = [isinstance(k, Tensor) and _is_marked(k) for k in arrays]
        if not _is_marked(tensor) and any(on_device):
            raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
        if isinstance(value, Tensor) and _is_marked(value) != _is_marked(tensor):
            if arrays and value.ndim:
                raise self._mixed("index_put")
            if value.ndim or _is_marked(value):  # a plain slice is copied into
                self._wait("copy_")
        for index, is_marked in zip(arrays, on_device, strict=True):
            if not is_marked:
                if not isinstance(index, Tensor) or index.ndim:
                    self._wait("upload of an index")
            elif not index.ndim or (index.dtype == torch.bool and not isinstance(value, int | float)):
                self._wait("index by a mask or a scalar")


class RealCuda:
    """The same interface for a GPU."""

    @contextmanager
    def installed(self):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Attempting to run cuBLAS")  # torch's own, at its first backward pass
            yield self

    @contextmanager
    def syncs(self):
        found, before = [], torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield found
            finally:
                torch.cuda.set_sync_debug_mode(before)
        found += [f"{Path(w.filename).name}:{w.lineno}" for w in caught if "called a synchronizing" in str(w.message)]
