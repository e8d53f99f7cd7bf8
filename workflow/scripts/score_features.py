from pathlib import Path

from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.pfc.study import score_features
    from howsaid.runtime.jobs import run_result_job

plan = snakemake.params.feature_set
with run_result_job(snakemake, plan.stamp):
    score_features(plan.task, Path(snakemake.output.ranking).parent)
