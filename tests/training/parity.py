"""Comparing a stack of models on any device with the same models one at a time on the CPU."""

import numpy as np
import torch

from howsaid.models.functional import use_precision
from howsaid.training.checkpoints import Checkpoint
from howsaid.training.device_dataset import DeviceDataset
from howsaid.training.modules import collate_model_batch, create_model, run_model
from howsaid.training.stack import ModelStack


def compute_parity_errors(runs, target, device, precision):
    """Return the relative error of the outputs and of each gradient, on one batch for each run.

    The batches differ in size, and the stack's shape is larger than any of them needs.
    """
    runs = sorted(runs, key=lambda run: run.spec.key)
    random = np.random.default_rng(0)
    batches = [random.permutation(len(run.train.labels))[: 19 - i] for i, run in enumerate(runs)]
    dataset = DeviceDataset([run.train for run in runs], runs[0].spec.input_sizes, target, device)
    stack = ModelStack(runs, [Checkpoint() for _ in runs], device)
    multiples = stack.trunk.module.length_multiples
    schedule = dataset.create_schedule([(r.train, [b]) for r, b in zip(runs, batches, strict=True)])
    shape = (dataset.compute_shapes(schedule, multiples)[0] + 32).tolist()
    examples = torch.from_numpy(schedule[0]).to(device)
    with use_precision(precision):
        outputs = stack.compute_outputs(dataset.gather_batch(examples, shape, multiples))
    target.compute_loss(outputs, dataset.labels[examples]).sum().backward()
    for part in stack.parts:
        weights = part.tensors["last_weights"]
        part.tensors["gradients"] = {n: weights[n].grad for n in part.tensors["square_averages"]}

    pairs = {}
    for index, (run, indices) in enumerate(zip(runs, batches, strict=True)):
        model = create_model(run.spec, run.seed)
        batch = collate_model_batch(model, run.spec, run.train.inputs, indices, "cpu")
        expected = run_model(model, run.spec, batch, "fp32")
        labels = torch.from_numpy(target.weight_labels(run.train.labels)[indices])
        target.compute_loss(expected, labels).backward()
        actual = outputs[index, : len(indices)].numpy(force=True)
        pairs.setdefault("outputs", []).append((actual, expected.numpy(force=True)))
        gradients = stack.export_arrays(index, "gradients")
        for name, parameter in model.named_parameters():
            pairs.setdefault(name, []).append((gradients[name], parameter.grad.numpy()))
    return {
        name: float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in values]))
        for name, values in pairs.items()
    }
