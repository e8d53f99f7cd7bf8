import math
import re
from pathlib import Path

from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.config.loading import load_config
    from howsaid.digests import PACKAGE
    from howsaid.errors import UserError
    from howsaid.planning.ownership import check_output_directories
    from howsaid.planning.project import plan_project
    from howsaid.planning.work import ResourceEstimate
    from howsaid.runtime.cache_jobs import CacheJobIndex
    from howsaid.runtime.cache_jobs import get_marker_pattern
    from howsaid.runtime.jobs import build_shell_prefix
    from howsaid.runtime.jobs import build_shell_suffix
    from howsaid.runtime.session import Session
    from howsaid.runtime.session import exit_with_error
    from howsaid.runtime.session import verify_stamp
    from howsaid.runtime.trigger import StaleTrigger

ENVIRONMENT = "../../envs/howsaid.yaml"

config_paths = [Path(path) for path in workflow.configfiles]
try:
    project_config = load_config(config, config_paths)
    check_output_directories(project_config, config_paths)
    project = plan_project(project_config)
    trigger = StaleTrigger()
except UserError as error:
    exit_with_error(error)


def is_rule_forced(rule):
    settings = workflow.dag_settings
    return workflow.is_main_process and (settings.forceall or rule in settings.forcerun)


def is_any_job_forced():
    # Snakemake passes --force to each cluster job, which is not a request of the user's.
    settings = workflow.dag_settings
    return workflow.is_main_process and (
        settings.forceall or settings.forcerun or settings.forcetargets
    )


cache_jobs = CacheJobIndex(is_rule_forced)
session = Session(project, config_paths[-1], cache_jobs)
if workflow.is_main_process and not workflow.output_settings.dryrun:
    session.prepare_idle_run()

clone_directory = PACKAGE.parent if PACKAGE.parent == Path(workflow.basedir) else None
# Snakemake expands braces in the argument, but not in the value of a variable.
shell_prefix, shell_suffix = build_shell_prefix(clone_directory), build_shell_suffix()
shell.prefix("{shell_prefix}")
shell.suffix("{shell_suffix}")


def build_name_pattern(names):
    return "|".join(map(re.escape, names))


wildcard_constraints:
    corpus=build_name_pattern(project.corpora),
    study=build_name_pattern([*project.fusion, *project.pfc]),
    feature_set=build_name_pattern(n for plan in project.pfc.values() for n in plan.feature_sets),
    job="[^/]+",


onstart:
    output_paths = {Path(path) for job in workflow.dag.needrun_jobs() for path in job.output}
    session.start_run(output_paths, is_local=not workflow.non_local_exec)


onsuccess:
    session.report_success()


onerror:
    session.report_failure()


def get_trigger_inputs():
    """Return the input that makes a job run. A cluster job is already scheduled, and needs none."""
    return [str(trigger.output_path)] if workflow.is_main_process else []


def get_result_inputs(stamp, cache_paths=(), result_paths=()):
    """Return the inputs of a job that writes result files, so that it runs if `stamp` is stale.

    `cache_paths` are the cache entries that it reads, and `result_paths` other jobs' outputs.
    """
    if not workflow.is_main_process:
        verify_stamp(stamp)
    session.stamp_digests[stamp.name] = stamp.digest
    is_current, is_any_forced = stamp.is_current(), is_any_job_forced()
    return [
        *([] if is_current else get_trigger_inputs()),
        *(cache_jobs.list_pending_markers(cache_paths) if is_any_forced or not is_current else []),
        # Outputs of a forced job must trigger their consumers, which `ancient` prevents.
        *(str(path) if is_any_forced else ancient(str(path)) for path in result_paths),
    ]


def get_cache_job(rule, wildcards):
    if not workflow.is_main_process:
        try:
            cache_jobs.verify_job(rule, wildcards.job)
        except UserError as error:
            exit_with_error(error)
    return cache_jobs.get_job(rule, wildcards.job)


def get_cache_inputs(rule):
    """Return the input function of the cache rule named `rule`."""
    return lambda wildcards: [
        *get_trigger_inputs(),
        *cache_jobs.list_pending_markers(get_cache_job(rule, wildcards).input_paths),
    ]


def get_mem_mb(get_estimate):
    """Return a resource function: the estimated memory with a margin, increased at each retry."""
    return lambda wildcards, attempt: math.ceil(1.25 * get_estimate(wildcards).memory_mb * attempt)


def get_runtime(get_estimate):
    """Return a resource function: minutes on a node three times slower, increased at each retry."""
    return lambda wildcards, attempt: attempt * math.ceil(10 + get_estimate(wildcards).seconds / 20)
