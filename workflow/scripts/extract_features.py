from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.features.extraction import extract_shard
    from howsaid.runtime.jobs import run_cache_job

with run_cache_job(snakemake) as request:
    shard = snakemake.params.shard
    with suspend_gc():
        shard.extractor.load_class()
    extract_shard(shard, snakemake.threads, reuse_items=not request.is_forced)
