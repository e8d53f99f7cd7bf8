from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.reports.fusion.page import write_report
    from howsaid.runtime.jobs import run_result_job

plan = snakemake.params.plan
with run_result_job(
    snakemake, plan.report_stamp, [plan.directory / "figures", plan.directory / "audio"]
):
    write_report(plan)
