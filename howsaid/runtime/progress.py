"""Progress of a run, estimated from the files in the cache, so that it works on a cluster too."""

from pathlib import Path

from howsaid.planning.project import Project

# Below this fraction of the work, start-up dominates the elapsed time.
MIN_FRACTION_FOR_ESTIMATE = 0.02


def estimate_remaining_seconds(project: Project, outputs: set[Path]) -> float:
    """Return the estimated time to compute the missing cache entries of `project` in `outputs`."""
    missing = {path for path in outputs if not path.exists()}
    total = sum(
        shard.seconds for shard in project.features.shards.values() if shard.path in missing
    )
    for plan in project.fusion.values():
        for job in (job for path, job in plan.training_jobs.items() if path in missing):
            expected_count = plan.resources.count_trainings(job.system)
            shares = [
                _get_trained_share(d, expected_count) for d in job.checkpoint_directories.values()
            ]
            total += plan.resources.estimate_training(job).seconds * (1 - sum(shares) / len(shares))
        total += sum(
            plan.resources.estimate_prediction(job.system).seconds
            for job in plan.prediction_jobs.values()
            if job.path in missing
        )
    return total


def _get_trained_share(directory: Path, expected_count: int) -> float:
    finished_count = sum(1 for _ in directory.glob("[!.]*.safetensors"))
    return min(finished_count / expected_count, 0.99) if expected_count else 0


def format_progress(fraction: float, elapsed_seconds: float) -> str:
    """Format the completed `fraction`, and the time left, extrapolated from `elapsed_seconds`.

    >>> format_progress(0.25, 3000)
    'Progress: 25% of features and training in 50 min; about 2 h 30 min left'
    """
    elapsed = format_duration(elapsed_seconds)
    line = f"Progress: {max(fraction, 0):.0%} of features and training in {elapsed}"
    if fraction < MIN_FRACTION_FOR_ESTIMATE:
        return line
    return f"{line}; about {format_duration(elapsed_seconds * (1 - fraction) / fraction)} left"


def format_duration(seconds: float) -> str:
    """Format `seconds` as seconds, minutes, or hours and minutes."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
