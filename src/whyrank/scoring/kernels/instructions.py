"""Operations that processors have and Numba has no name for.

They are written in LLVM's portable vector types, so they become AVX2, AVX-512, SSE or NEON, as the processor allows.
None checks its bounds: the caller leaves room for a whole vector.
"""

from typing import Any, cast

import numba
from llvmlite import ir
from numba import types

_intrinsic: Any = numba.extending.intrinsic
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _element(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    data = array if isinstance(kind, types.CPointer) else context.make_array(kind)(context, builder, array).data
    return builder.gep(data, [place])


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, place: Any, lanes: int) -> Any:
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(_element(context, builder, kind, array, place), vector.as_pointer())


def _load(context: Any, builder: Any, kind: Any, array: Any, place: Any, lanes: int) -> Any:
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.load(_vector_at(context, builder, kind, array, place, lanes), align=1, typ=vector)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)([0] * lanes))


def _comparison(operator: str, lanes: int) -> Any:
    def typed(typing_context: Any, array: Any, place: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            loaded = _load(context, builder, array, arguments[0], arguments[1], lanes)
            compare = builder.fcmp_ordered if isinstance(array.dtype, types.Float) else builder.icmp_unsigned
            flags = compare(operator, loaded, _splat(builder, arguments[2], lanes))
            return builder.zext(builder.bitcast(flags, ir.IntType(lanes)), _I64)

        return types.uint64(array, types.int64, array.dtype), emit

    return _intrinsic(typed)


# Each takes an array, a place and a value, and gives a bit for each of so many elements from that place on.
at_least_16, at_least_64, equal_32 = _comparison(">=", 16), _comparison(">=", 64), _comparison("==", 32)


def _copy_8(typing_context: Any, target: Any, place: Any, source: Any, start: Any, added: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = _load(context, builder, source, arguments[2], arguments[3], 8)
        address = _vector_at(context, builder, target, arguments[0], arguments[1], 8)
        builder.store(builder.add(loaded, _splat(builder, arguments[4], 8)), address, align=1)

    return types.none(target, types.int64, source, types.int64, target.dtype), emit


def _pointer(typing_context: Any, address: Any, kind: Any) -> Any:
    result = cast(Any, types.CPointer)(kind.dtype)
    return result(types.int64, kind), lambda context, builder, _, a: builder.inttoptr(
        a[0], context.get_value_type(result)
    )


def _prefetch(typing_context: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        octets = ir.IntType(8).as_pointer()
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [octets], ir.FunctionType(ir.VoidType(), [octets, _I32, _I32, _I32])
        )
        address = builder.bitcast(_element(context, builder, array, *arguments), octets)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.none(array, types.int64), emit


def _popcount(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, arguments: builder.ctpop(arguments[0])


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, a: builder.cttz(a[0], ir.IntType(1)(1))


copy_8 = _intrinsic(_copy_8)  # target[place : place + 8] = source[start : start + 8] + added
pointer = _intrinsic(_pointer)  # What lies at an address, as elements of a NumPy type.
prefetch = _intrinsic(_prefetch)
popcount = _intrinsic(_popcount)
lowest_bit = _intrinsic(_lowest_bit)  # Its place, in a number that is not 0.
