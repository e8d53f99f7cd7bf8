import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from howsaid.models import functional
from howsaid.models.batch import Layout
from howsaid.models.kernels import cpu
from howsaid.models.kernels.tiles import FEATURES

# On either side of the sizes of a vector, a tile and a block.
WIDTHS = st.sampled_from([1, 2, 7, 15, 16, 17, 31, 32, 33, 48, 65, 130])
LENGTHS = st.lists(st.integers(1, 20), min_size=1, max_size=19)
DTYPES = st.sampled_from([torch.float32, torch.bfloat16])
EXAMPLES = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def create_integer_tensors(*shapes):
    """Small integers multiply exactly in bf16 too, so any difference is an error."""
    random = np.random.default_rng(0)
    return [torch.tensor(random.integers(-4, 5, shape)).float() for shape in shapes]


def compute_outputs_and_gradients(operation, tensors, *arguments):
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]
    outputs = operation(*leaves, *arguments)
    return outputs, *torch.autograd.grad(outputs, leaves, create_integer_tensors(outputs.shape))


def assert_matches_definition(name, dtype, *arguments, tolerance=0):
    results = compute_outputs_and_gradients(getattr(cpu, name), *arguments, dtype)
    with mock.patch.dict(os.environ, {functional.DISABLE_KERNELS_VARIABLE: "1"}):
        references = compute_outputs_and_gradients(getattr(functional, name), *arguments)
    for actual, expected in zip(results, references, strict=True):
        bound = tolerance * (1 + float(expected.detach().abs().max()))
        torch.testing.assert_close(actual, expected, rtol=0, atol=bound)


@EXAMPLES
@given(DTYPES, WIDTHS, WIDTHS, WIDTHS)
def test_linear_is_exact_for_any_shape(dtype, row_count, input_size, output_size):
    shapes = (row_count, input_size), (input_size, output_size), (output_size,)
    assert_matches_definition("apply_linear", dtype, create_integer_tensors(*shapes))


@EXAMPLES
@given(DTYPES, LENGTHS, WIDTHS, WIDTHS)
def test_convolution_is_exact_for_any_shape(dtype, lengths, channel_count, kernel_count):
    shapes = (2 * sum(lengths), channel_count), (2, channel_count, kernel_count), (kernel_count,)
    has_successor = Layout.from_lengths(torch.tensor(lengths)).has_successor
    tensors = create_integer_tensors(*shapes)
    assert_matches_definition("convolve_and_pool", dtype, tensors, has_successor)


@EXAMPLES
@given(DTYPES, LENGTHS, WIDTHS, st.sampled_from([0.3, 100]))
def test_gru_matches_for_any_shape_and_with_saturated_gates(dtype, lengths, width, gain):
    shapes = (sum(lengths), 6 * width), (2, width, 3 * width), (2, 3 * width)
    input_gates, weight, bias = create_integer_tensors(*shapes)
    tensors = gain * input_gates, weight / (4 * width**0.5), bias / 4
    layout = Layout.from_lengths(torch.tensor(lengths))
    tolerance = 1e-5 if dtype == torch.float32 else 0.02
    assert_matches_definition("run_gru", dtype, tensors, layout, tolerance=tolerance)


@EXAMPLES
@given(st.sampled_from([torch.float16, torch.float32]), LENGTHS, WIDTHS)
def test_gather_is_exact_for_any_shape(dtype, lengths, width):
    shapes = (sum(lengths), width), (len(lengths), width), (len(lengths), width)
    table, mean, scale = create_integer_tensors(*shapes)
    lengths = torch.tensor(lengths)
    layout = Layout.from_lengths(lengths + -lengths % 4, 4)
    arguments = (table.to(dtype), lengths.cumsum(0) - lengths, lengths, mean, scale, layout)
    expected = functional.gather_sequences.__wrapped__(*arguments)
    assert torch.equal(cpu.gather_sequences(*arguments, torch.float32), expected)


@pytest.mark.parametrize(("value", "expected"), [("0", "LinearBackward"), ("1", "AddBackward0")])
def test_environment_variable_disables_kernels(monkeypatch, value, expected):
    monkeypatch.setenv(functional.DISABLE_KERNELS_VARIABLE, value)
    inputs, weight, bias = create_integer_tensors((3, 5), (5, 8), (8,))
    outputs = functional.apply_linear(inputs, weight.requires_grad_(), bias)
    assert outputs.grad_fn.name() == expected


def test_incompatible_shapes_raise_value_error():
    with pytest.raises(ValueError, match="incompatible shapes"):
        functional.apply_linear(*create_integer_tensors((3, 50), (300, 8), (8,)))


@pytest.mark.skipif("+avx512f" not in FEATURES, reason="the other tests already ran without it")
def test_kernels_compile_for_avx2():
    avx2_target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    script = """
from howsaid.models.kernels import tiles
from tests.models.test_kernels import test_linear_is_exact_for_any_shape
test_linear_is_exact_for_any_shape()
print(tiles.COLUMNS, tiles.NATIVE_BF16)
"""
    process = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | avx2_target,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert process.stdout == "16 False\n", process.stderr
