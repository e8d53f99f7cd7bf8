def get_corpus_plan(wildcards):
    return project.corpora[wildcards.corpus]


def get_corpus_inputs(wildcards):
    plan = get_corpus_plan(wildcards)
    return get_result_inputs(plan.stamp, cache_paths=plan.texts.files)


def get_corpus_estimate(wildcards):
    return get_corpus_plan(wildcards).cost


rule write_corpus:
    """Publish the corpus as it was read, and the rows that were skipped."""
    input:
        get_corpus_inputs,
    output:
        utterances="results/corpora/{corpus}/utterances.csv",
        skipped="results/corpora/{corpus}/skipped.csv",
    log:
        "results/logs/write_corpus/{corpus}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_corpus_estimate),
        runtime=get_runtime(get_corpus_estimate),
    params:
        corpus=get_corpus_plan,
    message:
        "Listing the utterances of {wildcards.corpus}"
    script:
        "../scripts/write_corpus.py"
