from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.reports.corpus import write_corpus
    from howsaid.runtime.jobs import run_result_job

plan = snakemake.params.corpus
with run_result_job(snakemake, plan.stamp):
    write_corpus(plan.corpus, plan.texts, snakemake.output.utterances, snakemake.output.skipped)
