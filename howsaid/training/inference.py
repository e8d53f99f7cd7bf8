"""Running trained models."""

import numpy as np
import torch
from torch import nn

from howsaid.device import use_single_thread
from howsaid.errors import UserError
from howsaid.models.spec import FUSION_REFERENCE, ModelSpec
from howsaid.registry import report_component_errors
from howsaid.training.batches import split_inference_batches
from howsaid.training.checkpoints import Arrays
from howsaid.training.inputs import Inputs
from howsaid.training.modules import collate_model_batch, create_model, run_model, seed_generators


@use_single_thread()
def predict_outputs(
    spec: ModelSpec, weights: list[Arrays], inputs: Inputs, device: str = "cpu"
) -> np.ndarray:
    """Return undecoded (seeds, utterances, output_size) outputs, computed in fp32.

    Args:
        spec: The model.
        weights: A state dict for each seed, from seed 0 on.
        inputs: The utterances, for each modality of `spec`.
        device: A torch device.

    Raises:
        UserError: If a user's module fails, or returns NaN or infinite values.
    """
    reference = spec.component.reference
    if reference == FUSION_REFERENCE:
        models = [create_model(spec, 0, state_dict).to(device) for state_dict in weights]
        return compute_outputs(models, spec, inputs, device, "fp32")
    # A user's module may modify its batch or draw random numbers, so seeds share nothing.
    outputs = []
    for seed, state_dict in enumerate(weights):
        model = create_model(spec, seed, state_dict).to(device)
        with report_component_errors(reference), seed_generators(seed, 0, device):
            outputs.append(compute_outputs([model], spec, inputs, device, "fp32")[0])
    invalid_count = np.count_nonzero(~np.isfinite(outputs).all(axis=(0, 2)))
    if invalid_count:
        raise UserError(
            f"'{reference}': forward returned NaN or infinite values for {invalid_count} of "
            f"{len(outputs[0])} utterances in evaluation mode."
        )
    return np.stack(outputs)


@torch.no_grad()
def compute_outputs(
    models: list[nn.Module], spec: ModelSpec, inputs: Inputs, device: str, precision: str
) -> np.ndarray:
    """Return the (models, utterances, output_size) outputs for `inputs`, in evaluation mode.

    The `models` are built from `spec` and are on `device`. They share each batch, and compute in
    `precision`.
    """
    inputs = {modality: inputs[modality] for modality in spec.input_sizes}
    utterance_count = len(next(iter(inputs.values())))
    outputs = np.empty((len(models), utterance_count, spec.output_size), np.float32)
    for model in models:
        model.eval()
    for indices in split_inference_batches(inputs):
        batch = collate_model_batch(models[0], spec, inputs, indices, device)
        for index, model in enumerate(models):
            outputs[index, indices] = run_model(model, spec, batch, precision).cpu().numpy()
    return outputs
