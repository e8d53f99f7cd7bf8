"""The Triton kernels, in Triton's CPU interpreter. `benchmarks.gpu` checks them on a GPU."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from howsaid.models import functional
from howsaid.models.batch import Layout


def compute_results(operation, tensors, *arguments):
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]
    outputs = operation(*leaves, *arguments)
    # Padding rows have unspecified values, and receive no gradient.
    is_row = torch.arange(outputs.shape[1]) < torch.tensor([[70], [5]])
    outputs = outputs * is_row[..., None]
    gradient = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0))
    return outputs, *torch.autograd.grad(outputs, leaves, gradient)


def compare_kernels_with_definitions():
    from howsaid.models.kernels import cuda
    from howsaid.models.kernels.gpu import convolution

    torch.manual_seed(0)
    convolution.CHUNK_SIZE = 64
    lengths = torch.tensor([[3, 1, 7, 5] + [4] * 13 + [2], [2, 3] + [0] * 16])
    layout = Layout(lengths, 75, 8)
    cases = {
        "convolve_and_pool": ([(2, 150, 70), (2, 2, 70, 67), (2, 67)], layout.has_successor),
        "run_gru": ([(2, 75, 6 * 19), (2, 2, 19, 3 * 19), (2, 2, 3 * 19)], layout),
    }
    for name, (shapes, argument) in cases.items():
        tensors = [0.3 * torch.randn(shape) for shape in shapes]
        actual = compute_results(getattr(cuda, name), tensors, argument, torch.float32)
        expected = compute_results(getattr(functional, name), tensors, argument)
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)

    source = (torch.randn(30, 5).half(), torch.randint(20, (2, 18)), (lengths - 1).clamp(min=0))
    arguments = (*source, *torch.randn(2, 2, 18, 5), layout)
    actual = cuda.gather_sequences(*arguments, torch.float32)
    torch.testing.assert_close(actual, functional.gather_sequences(*arguments))

    actual = torch.rand(3, 2, 2100)
    expected, learning_rates = actual.clone(), torch.tensor([0, 0.1])
    cuda.apply_rmsprop(*actual, learning_rates, torch.float32)
    functional.apply_rmsprop(*expected, learning_rates)
    torch.testing.assert_close(actual, expected)


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
def test_triton_kernels_match_definitions():
    # Triton reads TRITON_INTERPRET when it is imported, so this needs a new process.
    script = "import tests.models.test_gpu_kernels as t; t.compare_kernels_with_definitions()"
    process = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
