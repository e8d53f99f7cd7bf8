"""A prediction job: a system's fold models on the test sets and on noisy waveforms."""

from safetensors.numpy import save

from howsaid.device import prepare_process
from howsaid.experiment.dataset import load_dataset
from howsaid.experiment.fitting import name_system_in_errors
from howsaid.experiment.model_io import load_fold_model
from howsaid.experiment.spec import PredictionJob, Study, find_model_path
from howsaid.storage import write_atomically


def run_prediction_job(study: Study, job: PredictionJob) -> None:
    """Write `job`'s predictions, under `<index of the condition>/<fold number>`."""
    prepare_process()
    predictions = {}
    with name_system_in_errors(study, job.system):
        datasets = {
            condition: load_dataset(utterances, job.system.inputs)
            for condition, utterances in study.list_conditions(job.system).items()
        }
        for fold in study.folds:
            model = load_fold_model(find_model_path(job.model_directories, fold.number))
            for index, (condition, dataset) in enumerate(datasets.items()):
                rows = dataset.select_rows(study.find_scored_rows(condition, fold))
                predictions[f"{index}/{fold.number}"] = model.predict_dataset(rows)
    with write_atomically(job.path) as temporary_path:
        temporary_path.write_bytes(save(predictions))
