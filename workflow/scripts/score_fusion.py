from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.experiment.results import write_results
    from howsaid.runtime.jobs import run_result_job

plan = snakemake.params.plan
with run_result_job(snakemake, plan.scores_stamp, [plan.directory / "models"]):
    write_results(plan.study, plan.outputs, plan.transcriber, plan.directory)
