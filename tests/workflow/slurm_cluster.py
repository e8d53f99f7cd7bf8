"""A real Slurm of one node, which listens on loopback only."""

import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.workflow.reference_run import wait_until

PROGRAMS = ("mungekey", "munged", "slurmctld", "slurmd", "sbatch", "srun")
SETTINGS = """\
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/controller.pid
SlurmdPidFile={directory}/node.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
MinJobAge=3600
MailProg=/bin/true
GresTypes=gpu
NodeName={host} NodeAddr={address} CPUs=2 RealMemory=16000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def get_host_address():
    """Return the address of the host name, on which Slurm's daemons listen."""
    return socket.gethostbyname(socket.gethostname())


def is_available():
    return (
        os.geteuid() == 0 and all(map(shutil.which, PROGRAMS)) and get_host_address()[:4] == "127."
    )


class Cluster:
    def __init__(self, directory):
        self.directory = directory
        settings = directory / "slurm.conf"
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            ports = {"controller_port": a.getsockname()[1], "node_port": b.getsockname()[1]}
        host = socket.gethostname().split(".")[0]
        settings.write_text(
            SETTINGS.format(host=host, address=get_host_address(), directory=directory, **ports)
        )
        # Slurm accepts any device file as a GPU.
        (directory / "gres.conf").write_text("Name=gpu File=/dev/null\n")

        # Snakemake strips SLURM_CONF, and srun would then search the network for a controller.
        srun = directory / "bin" / "srun"
        srun.parent.mkdir()
        srun_path = shlex.quote(shutil.which("srun"))
        srun.write_text(
            f'#!/bin/sh\nSLURM_CONF={shlex.quote(str(settings))} exec {srun_path} "$@"\n'
        )
        srun.chmod(0o755)
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("SLURM_")},
            "SLURM_CONF": str(settings),
            "PATH": f"{srun.parent}{os.pathsep}{os.environ['PATH']}",
        }

    def run_command(self, *command):
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, check=True
        ).stdout

    def list_jobs(self):
        """Return the fields of every submitted job, in order of submission."""
        lines = self.run_command("scontrol", "--oneliner", "show", "jobs").splitlines()
        rows = [line.split() for line in lines if line.startswith("JobId=")]
        jobs = [dict(field.split("=", 1) for field in line if "=" in field) for line in rows]
        return sorted(jobs, key=lambda job: int(job["JobId"]))

    def cancel_jobs(self):
        self.run_command("scancel", "--partition", "main")
        wait_until(lambda: not self.run_command("squeue", "--noheader"))

    @contextmanager
    def start_daemon(self, *command):
        with (self.directory / f"{command[0]}.log").open("w") as log:
            process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)

        def check_daemon():
            assert process.poll() is None, Path(log.name).read_text()

        try:
            yield check_daemon
        finally:
            process.terminate()
            process.wait()


@contextmanager
def start_cluster():
    with ExitStack() as stack:
        # munged needs a short, world-readable path, unlike pytest's temporary directories.
        directory = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp"))
        )
        directory.chmod(0o755)
        cluster = Cluster(directory)
        key, munge_socket = directory / "munge.key", directory / "munge.socket"
        cluster.run_command("mungekey", "--create", "--keyfile", key)
        munged = ["munged", "--foreground", "--origin", "127.0.0.1", "--socket", munge_socket]
        munged += [
            "--key-file",
            key,
            "--pid-file",
            directory / "pid",
            "--seed-file",
            directory / "seed",
        ]
        check_munged = stack.enter_context(cluster.start_daemon(*munged))
        wait_until(lambda: check_munged() or munge_socket.exists())
        checks = [
            stack.enter_context(cluster.start_daemon(d, "-D")) for d in ("slurmctld", "slurmd")
        ]

        def is_idle():
            for check_daemon in checks:
                check_daemon()
            return cluster.run_command("sinfo", "--noheader", "--format", "%t").strip() == "idle"

        wait_until(is_idle)
        stack.callback(cluster.cancel_jobs)
        yield cluster
