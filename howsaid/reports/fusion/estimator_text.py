"""LaTeX clauses on how a system is fitted, for methods.tex. A clause has no final period."""

from collections.abc import Callable

from howsaid.errors import format_count
from howsaid.experiment.inputs import TFIDF, WORDS
from howsaid.experiment.spec import SystemSpec
from howsaid.reports.fusion.latex import format_metric_label
from howsaid.reports.fusion.results import join_words
from howsaid.reports.fusion.wording import describe_fine_tuning
from howsaid.reports.latex import escape_latex
from howsaid.reports.references import format_citation
from howsaid.targets.base import Target, get_selection_metric
from howsaid.training.halving import RUNGS
from howsaid.training.schedule import MAX_HALVINGS

PAPER_CITATION = format_citation("aldeneh2017pooling")
# By the kind of features.
STREAM_DESCRIPTIONS = {
    "mfb": "the filterbanks passed through five convolutions with pooling, then bidirectional "
    f"GRUs{PAPER_CITATION}",
    WORDS: f"the word vectors passed through bidirectional GRUs{PAPER_CITATION}",
    **dict.fromkeys(("encoder", "opensmile"), "the features passed through a tanh projection"),
}
DEFAULT_STREAM_DESCRIPTION = (
    "sequences of features passed through bidirectional GRUs, and single vectors through a tanh "
    "projection"
)
# By method.
FUSION_DESCRIPTIONS = {
    "concat": f"concatenation of the modalities' means over time{PAPER_CITATION}",
    "sum": f"the sum of the modalities' means over time{PAPER_CITATION}",
    "product": f"the elementwise product of the modalities' means over time{PAPER_CITATION}",
    "outer": f"the outer product of the modalities' means over time{PAPER_CITATION}",
    "cbp": "compact bilinear pooling of the modalities' means over time"
    + format_citation("gao2016compact", "fukui2016multimodal", "aldeneh2017pooling"),
    "attention": "attention of each word over the acoustic steps",
    "late": "the mean of an acoustic and a lexical model's predictions",
    "baseline": "the sum of the modalities' linear outputs",
}


def describe_network(system: SystemSpec, target: Target) -> list[str]:
    """Describe the architecture of `system`, and its training on `target`."""
    if system.is_user_model:
        clauses = [f"the model was the PyTorch module {escape_latex(system.method)}"]
    else:
        kinds = (spec.kind for spec in system.inputs.values())
        clauses = [STREAM_DESCRIPTIONS.get(kind, DEFAULT_STREAM_DESCRIPTION) for kind in kinds]
    return [*clauses, *_describe_training(system, target)]


def _describe_training(system: SystemSpec, target: Target) -> list[str]:
    settings, training = system.settings, system.settings.training
    metric = format_metric_label(target.metrics[get_selection_metric(target)].label)
    loss = "class-weighted cross-entropy" if target.is_categorical else f"$1 -${metric}"
    schedule = (
        f"from epoch {training.halve_from_epoch}, an epoch without a better validation {metric} "
        f"halved the rate, training stopped after {MAX_HALVINGS} halvings, and "
    ) * (training.halve_from_epoch <= training.max_epochs)
    clauses = [
        f"networks minimized {loss} with RMSprop (learning rate {training.learning_rate:g}, batch "
        f"size {training.batch_size}, at most {format_count(training.max_epochs, 'epoch')}); "
        f"{schedule}the best epoch on validation was kept"
    ]
    if settings.seeds > 1:
        clauses.append(f"the predictions of {settings.seeds} seeds were averaged")
    if len(system.list_grid_points()) > 1:
        epochs = join_words(str(rung.epoch) for rung in RUNGS)
        halving = f", after successive halving had dropped weak points at epochs {epochs}"
        clauses.append(
            f"each fold chose the grid point with the best validation {metric}"
            + halving * (settings.search == "halving")
        )
    return clauses


def describe_baseline(system: SystemSpec, target: Target) -> list[str]:
    """Describe the linear models of `system` for `target`."""
    model = "class-weighted logistic" if target.is_categorical else "ridge"
    clauses = [
        f"the model for each modality was an $L_2$-regularized {model} regression, with the "
        "penalty that gave the lowest validation loss"
        + ("" if target.is_categorical else ", and an output gain that was chosen on validation")
    ]
    if any(spec.kind not in ("opensmile", TFIDF) for spec in system.inputs.values()):
        clauses.append("sequences entered as their mean and standard deviation over time")
    return clauses


def describe_ridge(system: SystemSpec, target: Target) -> list[str]:
    """Describe the linear head on each encoder of `system`, which is calibrated for `target`."""
    calibration = "class-balanced logistic" if target.is_categorical else "linear"
    return [
        "each layer of an encoder was summarized by its mean over time, for speech also by its "
        "standard deviation, and a ridge regression took all layers, weighted by their "
        "cross-validated error",
        "leave-one-speaker-out cross-validation on the training speakers chose the penalty and a "
        f"{calibration} calibration, and the regression was then refitted on the training and "
        "validation speakers",
    ]


def describe_residual(system: SystemSpec, target: Target) -> list[str]:
    """Describe the network of `system` on its encoders' summed heads, trained on `target`."""
    inputs = (
        "one layer's steps"
        if system.method == "attention"
        else "each head's scores and principal components of the layers"
    )
    streams = (
        STREAM_DESCRIPTIONS.get(spec.kind, DEFAULT_STREAM_DESCRIPTION)
        for spec in system.inputs.values()
        if spec.kind != "encoder"
    )
    return [
        *describe_ridge(system, target),
        f"a network on {inputs} learned a residual to the summed heads, with the smallest weight "
        "whose validation loss was within one standard error of the best",
        *streams,
        *_describe_training(system, target),
    ]


def describe_tuning(system: SystemSpec, target: Target) -> list[str]:
    """Describe the fine-tuning of `system`'s encoders, which is the same for any `target`."""
    settings = system.settings.fine_tuning
    assert settings
    citation = format_citation("hu2022lora") if settings.lora_rank else ""
    return [
        f"starting from the ridge head, each fold fine-tuned {describe_fine_tuning(settings)}"
        f"{citation} with AdamW (peak learning rate {settings.get_learning_rate():g} with linear "
        f"warm-up and decay, batch size {system.settings.training.batch_size}), and validation "
        f"chose among {format_count(settings.max_epochs, 'epoch')} and the untuned encoder",
    ]


# By the keys of `ESTIMATORS`. Only saved models of format 1 have the estimator `probes`.
ESTIMATOR_DESCRIPTIONS: dict[str, tuple[Callable[[SystemSpec, Target], list[str]], ...]] = {
    "network": (describe_network,),
    "baseline": (describe_baseline,),
    "ridge": (describe_ridge,),
    "residual": (describe_residual,),
    "fine_tuning": (describe_ridge, describe_tuning),
    "tuned_residual": (describe_residual, describe_tuning),
}


def describe_estimators(system: SystemSpec, target: Target) -> list[str]:
    """Describe how `system`, or each of its components, is fitted to `target`."""
    return [
        clause
        for component in system.components or [system]
        for describe_stage in ESTIMATOR_DESCRIPTIONS[str(component.estimator)]
        for clause in describe_stage(component, target)
    ]
