from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.experiment.noise import compute_noise_curves
    from howsaid.runtime.jobs import run_result_job
    from howsaid.storage import write_csv

plan = snakemake.params.plan
with run_result_job(snakemake, plan.noise_stamp):
    models = {system.name: plan.outputs[system.name].folds for system in plan.noise_systems}
    write_csv(compute_noise_curves(plan.study, models), snakemake.output[0])
