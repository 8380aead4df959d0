"""A second device for machines that have none. Its tensors say "meta", and keep real values on the side.

Like a GPU, it refuses operands from two devices and conversions to NumPy. Unless `may_wait`, it also refuses
what would make the host wait for a GPU.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("meta")
aten = torch.ops.aten
_INDEXING = aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default
may_wait = True


def _wait(cause):
    if not may_wait:
        raise RuntimeError(f"{cause} would wait for the device")


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, real):
        shape = {"strides": real.stride(), "storage_offset": real.storage_offset(), "dtype": real.dtype}
        self = torch.Tensor._make_wrapper_subclass(cls, real.shape, device=DEVICE, **shape)
        self.real_values = real
        return self

    def __repr__(self):
        return f"Remote({self.real_values})"

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert a tensor on the pretend device to numpy")
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _run(func, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    remote, target = any(isinstance(x, Remote) for x in tensors), kwargs.get("device")
    if not remote and target != DEVICE:
        return func(*args, **kwargs)
    stays = target in (None, DEVICE)
    local = [x for x in tensors if not isinstance(x, Remote) and x.dim()]
    if func in _INDEXING and isinstance(args[0], Remote):
        indices = [index for index in args[1] if index is not None]
        if any(index.dtype == torch.bool or not isinstance(index, Remote) for index in indices):
            _wait(f"{func} with a mask, or with indices on the host")
        local = [x for x in local if not any(x is index for index in indices)]
    elif func is aten.copy_.default and local:
        _wait("a blocking copy")
    elif func is aten._to_copy.default:
        if remote != stays and not (stays and kwargs.get("non_blocking")):
            _wait("a blocking copy")
    elif remote and _shape_needs_values(func, kwargs):
        _wait(str(func))
    if remote and local and func is not aten.copy_.default:
        raise RuntimeError(f"{func}: expected all tensors to be on the same device")

    def unwrap(x):
        return (
            x.real_values if isinstance(x, Remote) else torch.device("cpu") if x is target is not None else x
        )

    out = func(*tree_map(unwrap, args), **tree_map(unwrap, kwargs))
    if not stays or (func is aten.copy_.default and not isinstance(args[0], Remote)):
        return out
    out = tree_map(lambda x: Remote(x) if isinstance(x, torch.Tensor) else x, out)
    return out if out is None or not remote else return_and_correct_aliasing(func, args, kwargs, out)


def _shape_needs_values(func, kwargs):
    tags = torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output
    return any(tag in func.tags for tag in tags) and kwargs.get("output_size") is None


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


class _Literals(TorchFunctionMode):
    """These make their tensor before any dispatch."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.new_tensor and isinstance(args[0], Remote):
            return torch.tensor(args[1], **{"dtype": args[0].dtype} | kwargs).to(DEVICE)
        if func in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return func(*args, **kwargs | {"device": None}).to(DEVICE)
        if func is torch.Tensor.__setitem__ and isinstance(args[0], Remote) and not torch.is_tensor(args[2]):
            return func(*args[:2], torch.full((), args[2], dtype=args[0].dtype, device=DEVICE))
        return func(*args, **kwargs)


@contextmanager
def device():
    with _Literals(), _Factories():
        yield DEVICE
