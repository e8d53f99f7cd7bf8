"""Training without validation data, with the learning rates of an earlier training."""

from howsaid.models.spec import ModelSpec
from howsaid.targets.base import Target
from howsaid.training.base import TrainingRun
from howsaid.training.checkpoints import Arrays
from howsaid.training.cost import Workload
from howsaid.training.inputs import LabeledInputs
from howsaid.training.schedule import TrainingSettings
from howsaid.training.trainers import open_trainer


def train_with_schedules(
    spec: ModelSpec,
    train: LabeledInputs,
    schedules: list[list[float]],
    target: Target,
    settings: TrainingSettings,
) -> list[Arrays]:
    """Train one model for each schedule, and return their state dicts after the last epoch.

    Args:
        spec: The model.
        train: The training set.
        schedules: Seed i trains one epoch for each learning rate in `schedules[i]`.
        target: Gives the loss.
        settings: Gives the batch size, device and precision.
    """
    if not all(schedules):
        raise ValueError("each schedule needs at least one learning rate")
    runs = [
        TrainingRun(spec, seed, train, learning_rates=learning_rates)
        for seed, learning_rates in enumerate(schedules)
    ]
    workload = Workload([spec], 1, len(runs), len(train.labels), train.mean_lengths, settings)
    with open_trainer(workload) as trainer:
        checkpoints = dict(trainer.train_models(runs, target))
    return [checkpoints[run].best_weights for run in runs]
