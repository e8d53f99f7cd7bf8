from dataclasses import replace

import numpy as np
import pytest
import torch

from howsaid.models.functional import DISABLE_KERNELS_VARIABLE, use_precision
from howsaid.models.spec import POOLINGS
from howsaid.training.batches import collate_batch
from howsaid.training.inference import predict_outputs
from howsaid.training.inputs import Sequences
from howsaid.training.modules import create_model, export_tensors
from tests.models.factories import create_sequences, create_spec
from tests.models.reference_model import ReferenceModel

FRAME_COUNTS = [1, 200, 31, 32, 33, 64, 97, 450, 5, 129, 200]
STEP_COUNTS = [3, 1, 9, 1, 14, 2, 2, 7, 5, 4, 9]
ALL_INDICES = np.arange(len(FRAME_COUNTS))


@pytest.fixture(params=["plain", "kernels"])
def select_backend(request, monkeypatch):
    monkeypatch.setenv(DISABLE_KERNELS_VARIABLE, str(int(request.param == "plain")))


def create_inputs(spec):
    """Return utterances of very different lengths, scaled by three speakers' statistics."""
    random = np.random.default_rng(0)
    inputs = {}
    for modality, kind in spec.component.options["streams"].items():
        width = spec.input_sizes[modality]
        lengths = FRAME_COUNTS if kind == "filterbanks" else random.permutation(STEP_COUNTS)
        inputs[modality] = Sequences(
            create_sequences(random, lengths, width).arrays,
            random.normal(size=(3, width)).astype(np.float32),
            random.uniform(0.5, 2, (3, width)).astype(np.float32),
            ALL_INDICES % 3,
        )
    return inputs


def run_backward(outputs):
    (outputs * torch.linspace(-1, 2, outputs.numel()).view_as(outputs)).sum().backward()


def compute_relative_errors(spec, precision="fp32"):
    """Compare the outputs and each gradient with the reference model's."""
    torch.manual_seed(0)
    reference, inputs = ReferenceModel(spec), create_inputs(spec)
    expected = reference(
        {
            modality: [torch.from_numpy(sequences.get_scaled(index)) for index in ALL_INDICES]
            for modality, sequences in inputs.items()
        }
    )
    run_backward(expected)
    model = create_model(spec, 0, export_tensors(reference.export_weights()))
    with use_precision(precision):
        actual = model(collate_batch(inputs, ALL_INDICES, model.length_multiples, "cpu"))
    run_backward(actual)
    gradients = reference.export_gradients()
    pairs = {name: (value.grad, gradients[name]) for name, value in model.named_parameters()}
    pairs["outputs"] = (actual.detach(), expected.detach())
    return {name: float((a - b).norm() / b.norm()) for name, (a, b) in pairs.items()}


def assert_errors_below(bound, errors):
    assert {name: error for name, error in errors.items() if not error < bound} == {}


@pytest.mark.usefixtures("select_backend")
@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize(
    "hyperparameters",
    [
        {"conv_kernels": 64, "gru_width": 32},
        {"conv_kernels": 21, "gru_width": 7, "gru_layers": 2, "dense_width": 37},
    ],
    ids=["aligned widths", "unaligned widths"],
)
def test_outputs_and_gradients_match_reference(pooling, hyperparameters):
    spec = create_spec(pooling, output_size=3, **hyperparameters)
    assert_errors_below(1e-4, compute_relative_errors(spec))


@pytest.mark.parametrize("pooling", ["cbp", "attention"])
@pytest.mark.parametrize(
    "kinds", [("encoded", "words"), ("filterbanks", "encoded"), ("encoded", "encoded")]
)
def test_encoded_streams_match_reference(pooling, kinds):
    assert_errors_below(1e-4, compute_relative_errors(create_spec(pooling, *kinds)))


@pytest.mark.usefixtures("select_backend")
@pytest.mark.parametrize(("kernel_count", "width"), [(64, 32), (21, 7)])
def test_bf16_adds_only_rounding_error(kernel_count, width):
    spec = create_spec("concat", conv_kernels=kernel_count, gru_width=width, gru_layers=2)
    errors = compute_relative_errors(spec, "bf16")
    assert errors["outputs"] > 1e-5
    # Rounding flips some maxima and ReLUs, which increases the convolutions' gradient error.
    assert_errors_below(0.25, errors)
    assert_errors_below(0.02, {name: error for name, error in errors.items() if "conv" not in name})


@pytest.mark.parametrize("pooling", POOLINGS)
def test_output_is_independent_of_batch(pooling):
    spec = create_spec(pooling, gru_layers=2)
    weights, inputs = [export_tensors(create_model(spec, 0).state_dict())], create_inputs(spec)
    single_outputs = [
        predict_outputs(spec, weights, {name: x.select_rows([index]) for name, x in inputs.items()})
        for index in ALL_INDICES
    ]
    batch_outputs = predict_outputs(spec, weights, inputs)
    assert np.ptp(batch_outputs[..., 0]) > 0.01
    np.testing.assert_allclose(np.concatenate(single_outputs, 1), batch_outputs, atol=1e-5)


def test_network_pads_batch_that_was_collated_without_padding():
    spec = create_spec("concat")
    model, inputs = create_model(spec, 0), create_inputs(spec)
    expected = model(collate_batch(inputs, ALL_INDICES, model.length_multiples, "cpu"))
    assert torch.equal(model(collate_batch(inputs, ALL_INDICES, {}, "cpu")), expected)


def test_to_padded_matches_pad_sequence():
    inputs = create_inputs(create_spec("acoustic"))
    values, mask = collate_batch(inputs, ALL_INDICES, {}, "cpu")["acoustic"].to_padded()
    scaled = [torch.from_numpy(inputs["acoustic"].get_scaled(index)) for index in ALL_INDICES]
    torch.testing.assert_close(values, torch.nn.utils.rnn.pad_sequence(scaled, batch_first=True))
    assert mask.dtype == torch.bool
    assert torch.equal(mask, values.any(-1))


def test_untrained_network_returns_offset_input():
    spec = create_spec("concat", dense_width=4)
    offsets = np.random.default_rng(0).normal(size=(len(ALL_INDICES), 1, 2)).astype(np.float32)
    inputs = create_inputs(spec) | {"offset": Sequences.from_unscaled(list(offsets))}
    spec = replace(spec, input_sizes={**spec.input_sizes, "offset": 2})
    weights = [export_tensors(create_model(spec, 0).state_dict())]
    np.testing.assert_array_equal(predict_outputs(spec, weights, inputs)[0], offsets[:, 0])


def test_initialization_has_he_glorot_and_orthogonal_statistics():
    weights = create_model(create_spec("acoustic", conv_kernels=128, gru_width=32), 0).state_dict()
    assert weights["acoustic.conv0.weight"].var() == pytest.approx(2 / (2 * 40), rel=0.05)
    assert weights["acoustic.gru0.input_weight"].var() == pytest.approx(2 / (128 + 96), rel=0.05)
    for matrix in weights["acoustic.gru0.state_weight"]:
        torch.testing.assert_close(matrix @ matrix.T, torch.eye(32))
