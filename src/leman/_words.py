"""Steps on words and addresses that kernels of several packages share."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.extending import intrinsic
from numpy import uint64

from leman._jit import step

# Stored hashes and models depend on every bit of these two.
GOLDEN = uint64(0x9E3779B97F4A7C15)


@step
def scramble(x: uint64) -> uint64:
    """The output function of SplitMix64."""
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@intrinsic
def prefetch_element(_: Any, array: Any, offset: Any) -> Any:
    """Ask for an element, counted from the array's start, to be brought into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        hint = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, int32_t(0), int32_t(3), int32_t(1)])

    return types.void(array, types.uint64), generate
