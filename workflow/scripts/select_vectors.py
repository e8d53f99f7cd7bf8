from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.features.vocabulary import select_vectors
    from howsaid.runtime.jobs import run_cache_job

with run_cache_job(snakemake):
    select_vectors(snakemake.params.vocabulary)
