from pathlib import Path

from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.reports.index import write_index
    from howsaid.runtime.jobs import run_result_job

with run_result_job(snakemake, snakemake.params.stamp):
    write_index(snakemake.params.studies, snakemake.params.corpora, Path(snakemake.output[0]))
