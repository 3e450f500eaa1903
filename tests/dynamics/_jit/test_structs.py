"""Structs, function pointers, SIMD vectors and callbacks, each in a small compiled function."""

import pickle
from collections.abc import Callable

import numpy as np
import pytest
from numba.core.compiler import Compiler
from numba.core.errors import TypingError

from dynamics._jit import (
    AnyStruct,
    Struct,
    cache,
    call_python,
    compiled,
    kernel,
    load_struct,
    pipeline,
    simd,
)
from dynamics.arrays import Indices, Matrix, Vector


class Counter(Struct):
    count: int = 0
    is_done: bool = False


class Accumulator(Struct):
    table: Matrix
    counter: Counter
    total: float = 0.0


class Dispatch(Struct):
    state: Struct
    scale: Callable[[AnyStruct, Vector], float]
    reset: Callable[[AnyStruct], None] | None = None


@compiled
def accumulate_table(state: Accumulator) -> None:
    for row in state.table:
        state.total += row[1]
        row[0] = -1.0
        state.counter.count += 1
    state.counter.is_done = True


@compiled
def scale_first(counter: Counter, values: Vector) -> float:
    if values[0] < 0:
        raise ValueError("negative")
    return counter.count * values[0]


@compiled
def reset_counter(counter: Counter) -> None:
    counter.count = 0


@compiled
def run_dispatch(dispatch, values):
    result = dispatch.scale(dispatch.state, values)
    if dispatch.reset:
        dispatch.reset(dispatch.state)
    return result


def test_python_and_compiled_code_share_every_field():
    table = np.arange(6.0).reshape(3, 2)
    state = Accumulator(table=table, counter=Counter(count=10))
    state.total = 0.5
    accumulate_table(state)
    assert (state.total, state.counter.count, state.counter.is_done) == (9.5, 13, True)
    assert table[:, 0].tolist() == [-1, -1, -1]


@pytest.mark.parametrize("table", [np.ones(3), np.ones((3, 2), int), np.ones((3, 4))[:, ::2]])
def test_an_array_of_another_type_or_layout_is_refused(table):
    with pytest.raises(TypeError, match="table must be a contiguous 2-d array"):
        Accumulator(table=table, counter=Counter())


def test_a_struct_refuses_unknown_fields_and_pickling():
    with pytest.raises(TypeError, match="does not have"):
        Counter(size=1)
    with pytest.raises(TypeError, match="cannot be copied"):
        pickle.dumps(Counter())


def test_a_function_pointer_returns_raises_and_may_be_null():
    counter = Counter(count=3)
    assert run_dispatch(Dispatch(state=counter, scale=scale_first), np.array([2.0])) == 6
    assert counter.count == 3
    dispatch = Dispatch(state=counter, scale=scale_first, reset=reset_counter)
    assert run_dispatch(dispatch, np.array([2.0])) == 6
    assert counter.count == 0
    with pytest.raises(ValueError, match="negative"):
        run_dispatch(dispatch, np.array([-2.0]))


@compiled
def take_indices(counter: Counter, values: Indices) -> float:
    return values[0]


@compiled
def return_integer(counter: Counter, values: Vector) -> int:
    return counter.count


@pytest.mark.parametrize("function", [reset_counter, take_indices, return_integer, len])
def test_a_function_with_another_signature_is_refused(function):
    with pytest.raises(TypeError, match=r"pointer expects|must be decorated"):
        Dispatch(state=Counter(), scale=function)


@pytest.mark.parametrize("values", [np.arange(2), np.ones(4)[::2]])
def test_a_call_with_other_arguments_does_not_compile(values):
    with pytest.raises(TypingError):
        run_dispatch(Dispatch(state=Counter(), scale=scale_first), values)


@compiled
def combine_rows(rows):
    first, second = simd.load_vector(rows[0], 0), simd.load_vector(rows[1], 0)
    simd.store_vector(rows[2], 0, (2.0 * first - second) / second)
    return simd.reduce_sum(simd.compute_dot_products(rows[:2], 1, rows[:2], 0))


def test_simd_operations_agree_with_numpy():
    rows = simd.allocate_padded(3, 5)
    assert rows.shape == (3, 8)
    assert rows.ctypes.data % 64 == 0
    rows[:2] = np.random.default_rng(0).uniform(1, 2, (2, 8))
    assert combine_rows(rows) == pytest.approx((rows[:2, 1] @ rows[:2]).sum())
    assert rows[2] == pytest.approx(2 * rows[0] / rows[1] - 1)


@compiled
def double_callback(identity):
    return 2 * call_python(identity)


def test_a_callback_returns_its_value_and_propagates_an_interrupt():
    def get_value():
        return 1.5

    def raise_interrupt():
        raise KeyboardInterrupt

    assert double_callback(id(get_value)) == 3
    with pytest.raises(KeyboardInterrupt):
        double_callback(id(raise_interrupt))


def test_optimisations_fall_back_when_a_private_interface_is_missing(monkeypatch, tmp_path):
    assert pipeline.select_compiler(is_kernel=True) is not Compiler
    monkeypatch.setitem(pipeline._PRIVATE_METHODS, object, ["_missing"])
    assert pipeline.select_compiler(is_kernel=True) is Compiler
    monkeypatch.setenv("FWSP_CACHE", str(tmp_path))
    monkeypatch.delattr(cache.CompileResult, "_rebuild")
    increment = kernel(lambda x: x + 1)
    assert compiled(lambda x: increment(x[-1]))(np.ones(2)) == 2
    assert not list(tmp_path.iterdir())


def permute_elements(table, flags, indices):
    for row in range(-len(table), len(table)):
        for column in (0, -1, indices[row]):
            table[row, column] += table[-1 - row, 1] + flags[row]
            flags[-1 - row] = table[row, column] > 4
            indices[row] = table[row, 0] % 3


@pytest.mark.parametrize("step", [1, 2])
def test_indexing_agrees_with_the_interpreter(step):
    def create_arguments():
        table = np.random.default_rng(0).uniform(size=(4, 6))[:, ::step]
        return table, np.array([True, False, False, True]), np.array([2, -2, 0, 1])

    actual, expected = create_arguments(), create_arguments()
    compiled(permute_elements)(*actual)
    permute_elements(*expected)
    assert [array.tolist() for array in actual] == [array.tolist() for array in expected]


def test_a_struct_is_loaded_from_its_address():
    read_count = compiled(lambda address, prototype: load_struct(address, prototype).count)
    counter = Counter(count=7)
    assert read_count(counter.address, Counter()) == 7
