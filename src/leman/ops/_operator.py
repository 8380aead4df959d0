"""How a kernel, its reference form and its gradient become one torch operator."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from leman.errors import LemanError
from leman.ops import reference
from leman.ops.backend import triton_kernel

_LIBRARY = torch.library.Library("leman", "DEF")
FLOATS, INDICES = (torch.float32, torch.float64), (torch.int32, torch.int64)
# Sums are never taken in these: in bfloat16, 256 + 1 is 256.
HALVES = torch.float16, torch.bfloat16


def check_devices(name: str, device: torch.device, **others: Tensor | None) -> None:
    """Raise unless the `others` are on the `device` where `name` is."""
    for other, tensor in others.items():
        if tensor is not None and tensor.device != device:
            raise LemanError(f"{other} is on {tensor.device}, but {name} is on {device}: move one with .to()")


def operator(
    kernel: Callable[..., Any],
    dtypes: tuple[torch.dtype, ...] = FLOATS,
    *,
    save: Callable[..., None] | None = None,
    backward: Callable[..., Any] | None = None,
    for_backward: tuple[str, ...] = (),
) -> Callable[..., Any]:
    """Register a `kernel` on arrays as `torch.ops.leman.<its name>`, and return the function to call it by.

    The kernel's namesake in `cuda`, if there is one, serves CUDA tensors once `use_triton` has been called.
    That in `reference` takes over on other devices and `dtypes`, as judged by the first
    argument, and where a gradient is needed that `backward` does not give. Kernels check nothing.

    Args:
        save: `save(ctx, inputs, output)` keeps what `backward(ctx, *gradients)` needs.
        for_backward: Names of further optional tensors, which only `save` sees.
    """
    name, arity = kernel.__name__, len(inspect.signature(kernel).parameters)
    plain = getattr(reference, name)
    schema = torch.library.infer_schema(plain, mutates_args=())
    _LIBRARY.define(name + schema.replace(")", "".join(f", Tensor? {n}" for n in for_backward) + ")", 1))

    def run(*inputs: Any) -> Any:
        if on_gpu := triton_kernel(name, inputs[0]):
            return on_gpu(*inputs[:arity])
        if inputs[0].is_cuda:  # a compiled model outlives the choice of kernels
            return plain(*inputs[:arity])
        output = kernel(*[x.numpy(force=True) if isinstance(x, Tensor) else x for x in inputs[:arity]])
        return tuple(map(torch.from_numpy, output)) if type(output) is tuple else torch.from_numpy(output)

    _LIBRARY.impl(name, run, "CPU")
    _LIBRARY.impl(name, run, "CUDA")
    _LIBRARY.impl(name, lambda *inputs: plain(*inputs[:arity]), "Meta")
    registered = getattr(torch.ops.leman, name).default

    if save and backward:
        torch.library.register_autograd(registered, backward, setup_context=save, lib=_LIBRARY)

        def forward(ctx: Any, *inputs: Any) -> Any:
            output = run(*inputs)
            save(ctx, inputs, output)
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        differentiable: Any = type(name, (torch.autograd.Function,), methods)

    def call(first: Tensor, *others: Any) -> Any:
        tracked = torch.is_grad_enabled() and (
            first.requires_grad or any(isinstance(other, Tensor) and other.requires_grad for other in others)
        )
        no_rule = (tracked and not backward) or forward_ad._current_level >= 0
        if no_rule or not (first.is_cpu or triton_kernel(name, first)) or first.dtype not in dtypes:
            return plain(first, *others[: arity - 1])
        # The dispatcher costs more than a small graph's kernel, so only tracing goes through it.
        if torch.compiler.is_compiling() or type(first) not in (Tensor, torch.nn.Parameter):
            return registered(first, *others)
        if torch.jit.is_tracing():
            raise LemanError("torch.jit.trace would freeze this graph into the model: use torch.compile")
        return differentiable.apply(first, *others) if tracked else run(first, *others)

    return call
