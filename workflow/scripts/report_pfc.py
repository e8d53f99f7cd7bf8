from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.reports.pfc.page import write_report
    from howsaid.runtime.jobs import run_job

plan = snakemake.params.study
with run_job(snakemake.log[0], plan.report_stamp):
    write_report(plan)
