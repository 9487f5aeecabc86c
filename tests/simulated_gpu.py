"""A GPU that is only a mark on a tensor's storage.

All the work is done on the CPU, but whatever CUDA refuses is refused: an operation on tensors of
both devices, and NumPy's view of a marked one. Kernels, precision and timing are not simulated.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

GPU = torch.device("cuda", 0)
aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class DeviceFault(AssertionError):
    """What would have failed on a real GPU."""


def is_marked(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def marked(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_gpu = True
    return result


def _tensors(nested):
    if isinstance(nested, Tensor):
        yield nested
    elif isinstance(nested, list | tuple):
        for one in nested:
            yield from _tensors(one)


class _Operations(TorchDispatchMode):
    """Sees every kernel, those of the backward pass too, and hands the mark on to its results."""

    count = 0
    is_moving = False
    is_inside_gpu_call = False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs := kwargs or {}))
        given = list(_tensors([*args, *kwargs.values()]))
        if self.is_inside_gpu_call and (not given or func.overloadpacket is aten.lift_fresh):
            return marked(result)  # torch makes its own temporaries where its arguments are.
        if self.is_moving or func.overloadpacket is aten.copy_ or not any(map(is_marked, given)):
            return result
        # As on CUDA, a single number may stay on the CPU, and so may the indices into a GPU tensor.
        checked = [args[0], *_tensors(args[2:])] if func.overloadpacket in INDEXING else given
        if not all(is_marked(tensor) or not tensor.ndim for tensor in checked):
            raise DeviceFault(f"{func} has tensors on two devices.")
        _Operations.count += 1
        return marked(result)


class _Calls(TorchFunctionMode):
    """Sees the Python calls that ask for a device, or ask which one a tensor is on."""

    def __init__(self, operations):
        super().__init__()
        self.operations = operations

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if name in ("device", "is_cpu") and isinstance(args[0], Tensor) and is_marked(args[0]):
            return GPU if name == "device" else False
        if name in ("numpy", "__array__") and is_marked(args[0]):
            raise DeviceFault("NumPy cannot read a tensor that is on the GPU.")
        if name == "pin_memory":
            return args[0]
        if name in ("to", "cpu"):
            return self._to(*args, *(["cpu"] if name == "cpu" else []), **kwargs)
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type == "cuda":
            return marked(func(*args, **kwargs | {"device": "cpu"}))
        self.operations.is_inside_gpu_call = any(map(is_marked, _tensors(args)))
        try:
            return func(*args, **kwargs)
        finally:
            self.operations.is_inside_gpu_call = False

    def _to(self, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            on_gpu, dtype = is_marked(args[0]), args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            on_gpu = device.type == "cuda" if device else is_marked(tensor)
        self.operations.is_moving = True
        moved = tensor.to(dtype or tensor.dtype, copy=copy or on_gpu != is_marked(tensor))
        self.operations.is_moving = False
        return marked(moved) if on_gpu else moved


def _enter_in_this_thread():
    _Calls(_Operations().__enter__()).__enter__()


@contextmanager
def simulated_gpu():
    """Make `--device cuda` work. Yield a function that counts the operations that ran there."""
    before = _Operations.count
    # Modes belong to a thread, and training draws its batches in others.
    pool = partial(ThreadPoolExecutor, initializer=_enter_in_this_thread)
    with (
        mock.patch("stages.runtime.threads.ThreadPoolExecutor", pool),
        mock.patch("torch.cuda.device_count", return_value=1),
        mock.patch("torch.cuda.get_device_capability", return_value=(7, 0)),
        _Operations() as operations,
        _Calls(operations),
    ):
        yield lambda: _Operations.count - before
