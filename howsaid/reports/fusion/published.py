"""Valence on IEMOCAP in Aldeneh, Khorram, Dimitriadis and Mower Provost (ICMI 2017), tables 2-3."""

from howsaid.experiment.inputs import WORDS
from howsaid.planning.fusion import FusionPlan

SCORES = {
    "acoustic": {"uar": 0.590, "rho": 0.320},
    "lexical": {"uar": 0.648, "rho": 0.540},
    "concat": {"uar": 0.680, "rho": 0.581},
    "sum": {"uar": 0.683, "rho": 0.578},
    "product": {"uar": 0.687, "rho": 0.588},
    "outer": {"uar": 0.694, "rho": 0.601},
    "cbp": {"uar": 0.693, "rho": 0.605},
}
# Rows are true classes and columns predicted ones: negative, neutral, positive.
CONFUSION = {
    "acoustic": [[0.509, 0.181, 0.311], [0.239, 0.621, 0.140], [0.198, 0.164, 0.638]],
    "lexical": [[0.607, 0.140, 0.253], [0.233, 0.572, 0.194], [0.128, 0.115, 0.757]],
    "cbp": [[0.705, 0.144, 0.151], [0.247, 0.648, 0.104], [0.148, 0.128, 0.724]],
}


def get_published_scores(plan: FusionPlan) -> dict[str, dict[str, float]]:
    """Return the paper's scores for each system of `plan` that repeats one of its experiments."""
    return {
        name: SCORES[system.method]
        for name, system in plan.study.systems.items()
        if _repeats_paper(plan, name)
    }


def get_published_confusion(plan: FusionPlan, name: str) -> list[list[float]] | None:
    """Return the paper's confusion matrix for the system `name` of `plan`, if it has one."""
    return CONFUSION.get(plan.study.systems[name].method) if _repeats_paper(plan, name) else None


def _repeats_paper(plan: FusionPlan, name: str) -> bool:
    settings, system = plan.study.settings, plan.study.systems[name]
    columns = [settings.target] if isinstance(settings.target, str) else settings.target
    return (
        [plan.corpora[corpus].format for corpus in settings.corpus_names] == ["iemocap"]
        and plan.study.target.is_categorical
        and [column.lower() for column in columns] == ["valence"]
        and not settings.classes
        and system.method in SCORES
        and all(spec.kind in ("mfb", WORDS) for spec in system.inputs.values())
    )
