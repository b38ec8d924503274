"""Compiling inner loops with numba.

`entry_point`, `routine` and `inlined` are for code that allocates nothing and works in arrays that
Python hands it. Such code can do without numba's reference counts (`_nrt=False`), whose atomic
updates would cost more than the decoder's search itself and would make threads wait for each other.
"""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.ccallback import CFunc
from numba.core.cgutils import unpack_tuple
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any
"""One element of a structured array. Compiled code holds it by reference."""
Records = NDArray[Any]
as_int64: Any = np.int64
"""Converts in compiled code, where `int` keeps the type. Each type of argument is compiled anew."""


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first use. The result releases the GIL, and is cached on disk where it can be.

    The cache notices changes to the function's own file only.
    """
    return _with_cache(njit(nogil=True, **options)(function), function)


def _with_cache(compiler: Any, function: Callable[..., Any]) -> Any:
    with suppress(RuntimeError):  # no folder can hold the cache
        compiler._cache = _Cache(function)
    return compiler


class _CheckedCode(CompileResultCacheImpl):  # type: ignore[misc]
    """Stores machine code under zlib's checksum, because damaged code would crash the process."""

    def reduce(self, cres: Any) -> bytes:
        return zlib.compress(dumps(super().reduce(cres)), level=1)

    def rebuild(self, target_context: Any, payload: bytes) -> Any:
        return super().rebuild(target_context, pickle.loads(zlib.decompress(payload)))


class _Cache(FunctionCache):  # type: ignore[misc]
    """A cache that is emptied if it is damaged, and done without if it cannot be written.

    Numba's own first imports and sets up its whole compiler, which takes up to a second. Cached
    code needs only numba's runtime, as long as it hashes no strings.
    """

    _impl_class = _CheckedCode

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls. Editing any routine or record invalidates its cache."""
    function.__qualname__ += f"_{_digest_of_routines()}"  # numba names its cache file after this
    return compiled(function, _nrt=False, no_cfunc_wrapper=True)


@cache
def callback(function: Callable[..., float]) -> Any:
    """Compile a function from whole numbers to a float, whose `address` `call_at` takes.

    Its callers do not contain it, so it is compiled only if it is needed, and only once.
    """
    function.__qualname__ += f"_{_digest_of_routines()}"
    arguments = (types.int64,) * function.__code__.co_argcount
    compiler = CFunc(function, (arguments, types.float64), locals={}, options={"_nrt": False})
    _with_cache(compiler, function).compile()
    return compiler


@cache
def _digest_of_routines() -> str:
    sources = map(Path.read_bytes, sorted(Path(__file__).parent.parent.rglob("*.py")))
    marks = (b"@entry_point", b"@routine", b"@inlined", b"= record(")
    relevant = (source for source in sources if any(mark in source for mark in marks))
    return hashlib.sha256(b"".join(relevant)).hexdigest()[:12]


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return register_jitable(_nrt=False)(function)


def inlined(function: Function) -> Function:
    """A `routine` that is always inlined, as passing tuples of arrays slows the inner loops."""
    return register_jitable(_nrt=False, forceinline=True)(function)


def record(**fields: Any) -> np.dtype[Any]:
    """The type of a structured array's elements."""
    return np.dtype(list(fields.items()), align=True)


@inlined
def mix(seed: int, value: int) -> int:
    """Fold `value` into a 64-bit hash whose low bits can index a table."""
    product = (seed ^ value) * 0x2545F4914F6CDD1D
    return product ^ ((product >> 32) & 0xFFFFFFFF)


@intrinsic
def array_at(typing_context: Any, address: Any, length: Any, dtype: Any) -> Any:
    """In compiled code, the flat array at an address. Python must keep that array alive.

    A record can thus refer to an array, and one compiled function serves any number of arrays.
    """
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
        step = context.get_constant(types.intp, size)
        data = builder.inttoptr(arguments[0], array.data.type)
        layout = {"shape": [arguments[1]], "strides": [step], "itemsize": step}
        context.populate_array(array, data=data, meminfo=None, **layout)
        return array._getvalue()

    return kind(types.intp, types.intp, dtype), generate


@intrinsic
def call_at(typing_context: Any, address: Any, numbers: Any) -> Any:
    """In compiled code, call the `callback` at an address with a tuple of whole numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = unpack_tuple(builder, arguments[1])
        kind = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), values)

    return types.float64(types.intp, types.UniTuple(types.int64, len(numbers))), generate
