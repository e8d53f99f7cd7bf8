from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.experiment.fitting import train_folds
    from howsaid.runtime.jobs import run_cache_job

with run_cache_job(snakemake):
    train_folds(snakemake.params.study, snakemake.params.sweep)
