from howsaid.planning.fusion import TABLES

for plan in project.fusion.values():
    for job in plan.training_jobs.values():
        label, inputs = plan.format_training_label(job), plan.list_training_inputs(job)
        cache_jobs.add_job(
            "train_folds", label, job.path, (plan, job), inputs, job.checkpoint_directories.values()
        )
    for name, job in plan.prediction_jobs.items():
        label, inputs = f"{name} for {plan.name}", plan.list_prediction_inputs(job)
        cache_jobs.add_job("predict_conditions", label, job.path, (plan, job), inputs)


def get_fusion_plan(wildcards):
    return project.fusion[wildcards.study]


def get_training_job(wildcards):
    return get_cache_job("train_folds", wildcards).spec


def get_vocabulary_inputs(wildcards):
    """Word vectors are validated as they are read, so every training waits for them."""
    utterances = get_training_job(wildcards)[0].study.utterances
    vocabularies = utterances.list_vocabularies(utterances.sources)
    return cache_jobs.list_pending_markers(vocabulary.path for vocabulary in vocabularies)


def get_training_estimate(wildcards):
    plan, job = get_training_job(wildcards)
    return plan.resources.estimate_training(job)


def get_training_gpu_count(wildcards):
    plan, job = get_training_job(wildcards)
    return plan.resources.count_gpus(job.system)


def format_training_label(wildcards):
    plan, job = get_training_job(wildcards)
    return plan.format_training_label(job)


def get_prediction_job(wildcards):
    return get_cache_job("predict_conditions", wildcards).spec


def get_prediction_estimate(wildcards):
    plan, job = get_prediction_job(wildcards)
    return plan.resources.estimate_prediction(job.system)


def get_scoring_inputs(wildcards):
    plan = get_fusion_plan(wildcards)
    return get_result_inputs(plan.scores_stamp, plan.list_scoring_inputs())


def get_scoring_estimate(wildcards):
    return get_fusion_plan(wildcards).resources.estimate_scoring()


def get_noise_inputs(wildcards):
    plan = get_fusion_plan(wildcards)
    return get_result_inputs(plan.noise_stamp, plan.list_model_inputs(plan.noise_systems))


def get_noise_estimate(wildcards):
    plan = get_fusion_plan(wildcards)
    return plan.resources.estimate_noise(plan.noise_systems)


def get_fusion_report_inputs(wildcards):
    plan = get_fusion_plan(wildcards)
    result_paths = [plan.directory / "details.json", plan.directory / "noise.csv"]
    return get_result_inputs(plan.report_stamp, result_paths=result_paths)


rule train_folds:
    """Fit one system on some folds, or on all speakers for its final model.

    Each finished training is stored apart from the output, so a job that is cut short resumes.
    """
    input:
        get_cache_inputs("train_folds"),
        get_vocabulary_inputs,
    output:
        get_marker_pattern("train_folds"),
    log:
        "results/logs/train_folds/{job}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_training_estimate),
        runtime=get_runtime(get_training_estimate),
        gpu=get_training_gpu_count,
    params:
        study=lambda wildcards: get_training_job(wildcards)[0].study,
        job=lambda wildcards: get_training_job(wildcards)[1],
        label=format_training_label,
    message:
        "Training {params.label}"
    script:
        "../scripts/train_folds.py"


rule predict_conditions:
    """Apply one system's fold models to the test sets and to the noisy waveforms."""
    input:
        get_cache_inputs("predict_conditions"),
    output:
        get_marker_pattern("predict_conditions"),
    log:
        "results/logs/predict_conditions/{job}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_prediction_estimate),
        runtime=get_runtime(get_prediction_estimate),
    params:
        study=lambda wildcards: get_prediction_job(wildcards)[0].study,
        job=lambda wildcards: get_prediction_job(wildcards)[1],
    message:
        "Testing {params.job.system.name} of {params.study.name} on other data"
    script:
        "../scripts/predict_conditions.py"


rule score_fusion:
    """Score the test predictions, compare the systems and publish the models."""
    input:
        get_scoring_inputs,
    output:
        [f"results/fusion/{{study}}/{table}.csv" for table in TABLES],
        details="results/fusion/{study}/details.json",
    log:
        "results/logs/score_fusion/{study}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_scoring_estimate),
        runtime=get_runtime(get_scoring_estimate),
    params:
        plan=get_fusion_plan,
    message:
        "Scoring {wildcards.study}"
    script:
        "../scripts/score_fusion.py"


rule measure_noise:
    """Score the models with noise on one modality at a time."""
    input:
        get_noise_inputs,
    output:
        "results/fusion/{study}/noise.csv",
    log:
        "results/logs/measure_noise/{study}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_noise_estimate),
        runtime=get_runtime(get_noise_estimate),
    params:
        plan=get_fusion_plan,
    message:
        "Measuring noise curves for {wildcards.study}"
    script:
        "../scripts/measure_noise.py"


rule report_fusion:
    """Write the study's page, figures, LaTeX files and resolved config."""
    input:
        get_fusion_report_inputs,
    output:
        report("results/fusion/{study}/report.html", category="Fusion", labels={"study": "{study}"}),
        "results/fusion/{study}/table.tex",
        "results/fusion/{study}/methods.tex",
        "results/fusion/{study}/references.bib",
        "results/fusion/{study}/config.resolved.yaml",
        "results/fusion/{study}/left_out.csv",
        "results/fusion/{study}/headline.json",
    log:
        "results/logs/report_fusion/{study}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_scoring_estimate),
        runtime=get_runtime(get_scoring_estimate),
    params:
        plan=get_fusion_plan,
    message:
        "Writing the report on {wildcards.study}"
    script:
        "../scripts/report_fusion.py"
