from pathlib import Path

from howsaid.startup import suspend_gc

with suspend_gc():
    from howsaid.features.hub import fetch_model, get_pin_path
    from howsaid.runtime.jobs import run_cache_job
    from howsaid.storage import write_json, write_text

with run_cache_job(snakemake) as request:
    model = snakemake.params.model
    directory = fetch_model(model)
    if not model.local:
        write_json(model.to_dict(), get_pin_path(Path(request.path).parents[1], model.name))
    write_text(str(directory), request.path)
