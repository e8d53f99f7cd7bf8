def get_pfc_plan(wildcards):
    return project.pfc[wildcards.study]


def get_feature_set_plan(wildcards):
    return get_pfc_plan(wildcards).feature_sets[wildcards.feature_set]


def get_feature_set_inputs(wildcards):
    plan = get_feature_set_plan(wildcards)
    return get_result_inputs(plan.stamp, cache_paths=plan.inputs)


def get_feature_set_estimate(wildcards):
    return get_feature_set_plan(wildcards).cost


def get_pfc_report_inputs(wildcards):
    plan = get_pfc_plan(wildcards)
    return get_result_inputs(plan.report_stamp, result_paths=plan.findings)


def get_pfc_report_estimate(wildcards):
    return get_pfc_plan(wildcards).report_cost


rule score_features:
    """Rank one feature set by the criterion, and validate the ranking."""
    input:
        get_feature_set_inputs,
    output:
        ranking="results/pfc/{study}/{feature_set}/ranking.csv",
        features="results/pfc/{study}/{feature_set}/features.parquet",
        class_pairs="results/pfc/{study}/{feature_set}/class_pairs.csv",
        tsne="results/pfc/{study}/{feature_set}/tsne.csv",
        findings="results/pfc/{study}/{feature_set}/findings.json",
    log:
        "results/logs/score_features/{study}/{feature_set}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_feature_set_estimate),
        runtime=get_runtime(get_feature_set_estimate),
    params:
        feature_set=get_feature_set_plan,
    message:
        "Scoring the {wildcards.feature_set} features of {wildcards.study}"
    script:
        "../scripts/score_features.py"


rule report_pfc:
    """Write the study's page, figures, methods text and resolved config."""
    input:
        get_pfc_report_inputs,
    output:
        page=report(
            "results/pfc/{study}/report.html",
            category="Prosodic feature criterion",
            labels={"study": "{study}"},
        ),
        headline="results/pfc/{study}/headline.json",
        left_out="results/pfc/{study}/left_out.csv",
        utterances="results/pfc/{study}/utterances.csv",
        methods="results/pfc/{study}/methods.tex",
        references="results/pfc/{study}/references.bib",
        config="results/pfc/{study}/config.resolved.yaml",
    log:
        "results/logs/report_pfc/{study}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=get_mem_mb(get_pfc_report_estimate),
        runtime=get_runtime(get_pfc_report_estimate),
    params:
        study=get_pfc_plan,
    message:
        "Writing the report of {wildcards.study}"
    script:
        "../scripts/report_pfc.py"
