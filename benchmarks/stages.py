"""CPU time and peak memory of each of a run's rules, then the time of a run with nothing to do.

    python -m benchmarks.stages CONFIG [Snakemake options]

It runs `howsaid run CONFIG` and samples its processes, so start from an empty `results` directory.
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

SAMPLE_INTERVAL_SECONDS = 0.1


def profile_processes(command: list[str]) -> pd.DataFrame:
    """Run `command`, and return each process's rule, CPU seconds and peak resident memory."""
    samples: dict[int, tuple[str, float, float]] = {}
    parent = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while parent.poll() is None:
        with suppress(psutil.Error):
            for process in (parent, *parent.children(recursive=True)):
                argv = process.cmdline()
                # Snakemake names a job's script <random>.<rule>.py.
                is_job = len(argv) == 2 and argv[1].endswith(".py")
                if is_job or process is parent:
                    rule = argv[1].split(".")[-2] if is_job else "snakemake and planning"
                    peak_mb = max(
                        process.memory_info().rss / 1e6, samples.get(process.pid, ("", 0, 0))[2]
                    )
                    samples[process.pid] = rule, sum(process.cpu_times()[:2]), peak_mb
        time.sleep(SAMPLE_INTERVAL_SECONDS)
    if parent.returncode:
        sys.exit(f"The run failed. To see why: {' '.join(command)}")
    return pd.DataFrame(samples.values(), columns=["rule", "seconds", "megabytes"])


def main() -> None:
    command = [str(Path(sys.executable).with_name("howsaid")), "run", *sys.argv[1:]]
    start_time = time.monotonic()
    jobs = profile_processes(command)
    elapsed_seconds = time.monotonic() - start_time
    table = jobs.groupby("rule").agg(
        jobs=("seconds", "size"), cpu_seconds=("seconds", "sum"), peak_mb=("megabytes", "max")
    )
    table["share"] = table["cpu_seconds"] / table["cpu_seconds"].sum()
    print(table.sort_values("share", ascending=False).round(2).to_string())
    start_time = time.monotonic()
    subprocess.run(command, capture_output=True, check=True)
    idle_seconds = time.monotonic() - start_time
    print(f"Wall time: {elapsed_seconds:.0f} s; with nothing to do: {idle_seconds:.1f} s")


if __name__ == "__main__":
    main()
