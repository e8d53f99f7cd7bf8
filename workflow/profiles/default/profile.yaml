# Stamps decide which jobs run, so Snakemake's records of params, inputs and code are not used.
rerun-triggers: mtime
# Outputs are written atomically, and a stamp marks those of an interrupted job as stale.
ignore-incomplete: true
# `--report` does not honor the line above.
rerun-incomplete: true
# The workflow has its own lock, which the system releases when a run is killed.
nolock: true
scheduler: greedy
logger: howsaid
show-failed-logs: true
