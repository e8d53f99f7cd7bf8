from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.experiment.conditions import run_prediction_job
    from howsaid.runtime.jobs import run_cache_job

with run_cache_job(snakemake):
    run_prediction_job(snakemake.params.study, snakemake.params.job)
