"""A real one-node Slurm cluster on loopback, with its own key, ports and state."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

CONFIG = """
ClusterName=cwcc
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes={host} Default=YES State=UP
PartitionName=closed Nodes={host} State=DOWN Hidden=YES
"""


class Slurm:
    def __init__(self, home):
        self.environment = os.environ | {"SLURM_CONF": str(home / "slurm.conf")}

    def __call__(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout.split()

    def jobs(self, states="PENDING,RUNNING,COMPLETING"):
        return self("squeue", "--all", "--noheader", "--array", "--format=%i", f"--states={states}")


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)
    return condition()


@pytest.fixture(scope="session")
def slurm():
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    programs = {
        name: shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        for name in ("munged", "slurmctld", "slurmd")
    }
    if not all(programs.values()):
        pytest.skip("needs the slurm-wlm and munge packages")
    host = socket.gethostname().partition(".")[0]
    if not any(
        host in line.split()[1:] and ipaddress.ip_address(line.split()[0]).is_loopback
        for line in Path("/etc/hosts").read_text().splitlines()
        if not line.startswith("#")
    ):
        pytest.skip("Slurm listens on the host's name, and that is not a loopback address here")

    with tempfile.TemporaryDirectory(prefix="slurm-") as directory:  # short, for the sockets
        home = Path(directory)
        home.chmod(0o755)
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "slurm.conf").write_text(
            CONFIG.format(host=host, user=getpass.getuser(), home=home, ports=_free_ports())
        )
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        for name in ("state", "spool"):
            (home / name).mkdir()
        cluster, daemons = Slurm(home), []
        with (home / "log").open("w") as log:

            def start(name, *arguments):
                daemons.append(
                    subprocess.Popen(
                        [programs[name], *arguments], env=cluster.environment, stdout=log, stderr=log
                    )
                )

            try:
                files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
                start(
                    "munged", "--foreground", *(f"--{key}={home}/munge.{end}" for key, end in files.items())
                )
                assert _soon((home / "munge.socket").exists), (home / "log").read_text()
                start("slurmctld", "-D", "-c")
                start("slurmd", "-D", "-N", host)
                assert _soon(lambda: "idle" in cluster("sinfo", "--noheader", "--format=%t")), (
                    home / "log"
                ).read_text()
                yield cluster
                cluster("scancel", f"--user={getpass.getuser()}")
                _soon(lambda: not cluster.jobs())
            finally:
                for daemon in reversed(daemons):
                    daemon.terminate()
                    daemon.wait(30)
