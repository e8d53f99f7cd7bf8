def get_index_inputs(wildcards):
    headline_paths = [study.directory / "headline.json" for study in project.studies]
    return get_result_inputs(project.index_stamp, result_paths=headline_paths)


def get_index_estimate(wildcards):
    return ResourceEstimate(seconds=len(project.studies), memory_mb=400)


rule write_index:
    """Link every study, with its headline figures."""
    input:
        get_index_inputs,
    output:
        "results/index.html",
    log:
        "results/logs/write_index.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_index_estimate),
        runtime=get_runtime(get_index_estimate),
    params:
        studies=[*(study.directory for study in project.studies), *project.other_studies],
        corpora=list(project.corpora),
        stamp=project.index_stamp,
    message:
        "Writing results/index.html"
    script:
        "../scripts/write_index.py"
