for path, model in project.features.models.items():
    cache_jobs.add_job("fetch_model", model.name, path, model)
for path, shard in project.features.shards.items():
    cache_jobs.add_job("extract_features", shard.label, path, shard, shard.needs)
for path, vocabulary in project.features.vocabularies.items():
    label = vocabulary.source.name
    cache_jobs.add_job("select_vectors", label, path, vocabulary, vocabulary.texts.files)


def get_shard(wildcards):
    return get_cache_job("extract_features", wildcards).spec


def get_vocabulary(wildcards):
    return get_cache_job("select_vectors", wildcards).spec


def get_vocabulary_estimate(wildcards):
    vocabulary = get_vocabulary(wildcards)
    size_mb = vocabulary.source.stat().st_size / 1e6
    return ResourceEstimate(seconds=size_mb / 5, memory_mb=vocabulary.estimate_memory_mb())


def get_download_estimate(wildcards):
    return ResourceEstimate(seconds=600, memory_mb=500)


rule fetch_model:
    """Download a pretrained model locally, since compute nodes may have no network access."""
    input:
        get_cache_inputs("fetch_model"),
    output:
        get_marker_pattern("fetch_model"),
    log:
        "results/logs/fetch_model/{job}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_download_estimate),
        runtime=get_runtime(get_download_estimate),
    params:
        model=lambda wildcards: get_cache_job("fetch_model", wildcards).spec,
    message:
        "Fetching {params.model.name}"
    script:
        "../scripts/fetch_model.py"


rule extract_features:
    """Extract one kind of feature for a shard of a corpus."""
    input:
        get_cache_inputs("extract_features"),
    output:
        get_marker_pattern("extract_features"),
    log:
        "results/logs/extract_features/{job}.log",
    conda:
        ENVIRONMENT
    threads: lambda wildcards: get_shard(wildcards).thread_count
    resources:
        mem_mb=get_mem_mb(get_shard),
        runtime=get_runtime(get_shard),
        gpu=lambda wildcards: get_shard(wildcards).gpu_count,
    params:
        shard=get_shard,
    message:
        "Extracting {params.shard.label}"
    script:
        "../scripts/extract_features.py"


rule select_vectors:
    """Load the word vectors once, and keep the corpus's words."""
    input:
        get_cache_inputs("select_vectors"),
    output:
        get_marker_pattern("select_vectors"),
    log:
        "results/logs/select_vectors/{job}.log",
    # Runs first, so that vectors that do not match the corpus fail the run early.
    priority: 10
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_vocabulary_estimate),
        runtime=get_runtime(get_vocabulary_estimate),
    params:
        vocabulary=get_vocabulary,
    message:
        "Reading word vectors from {params.vocabulary.source}"
    script:
        "../scripts/select_vectors.py"
