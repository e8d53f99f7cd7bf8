# docs/cluster.md explains how to name your account and partition.
executor: slurm
jobs: 100
# Scoring and reports run on the login node, one at a time.
local-cores: 1
# Each retry asks for more memory and time, and keeps the finished trainings.
retries: 3
keep-going: true
# A shared file system can be slow to show a node's new files.
latency-wait: 60
# On a cluster without accounting, sacct lists no job.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
# The default, `sbatch --wrap`, would expand a `$` in the directory's name.
slurm-pass-command-as-script: true
