rule mark_stale:
    """Make Snakemake run each job that takes this output, whatever the mtimes of its own."""
    input:
        trigger.input_path,
    output:
        touch(trigger.output_path),
    localrule: True
