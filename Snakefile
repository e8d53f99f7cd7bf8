from snakemake.utils import min_version

min_version("9.27")

# Snakemake would merge a user's config into the demo's.
if not workflow.overwrite_configfiles:

    configfile: "config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/stale.smk"
include: "workflow/rules/corpus.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/fusion.smk"
include: "workflow/rules/pfc.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        rules.write_index.output,
        expand(rules.write_corpus.output, corpus=project.corpora),
    localrule: True
