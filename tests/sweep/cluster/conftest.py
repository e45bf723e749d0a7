"""A real one-node Slurm cluster on loopback, with its own key, ports and state."""

import getpass
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

PATH = f"{os.environ['PATH']}:/usr/sbin"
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
StateSaveLocation={home}
SlurmdSpoolDir={home}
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
        self.environment = os.environ | {"PATH": PATH, "SLURM_CONF": str(home / "slurm.conf")}

    def __call__(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout.split()

    def jobs(self, states="PENDING,RUNNING,COMPLETING"):
        return self("squeue", "--all", "--noheader", "--array", "--format=%i", f"--states={states}")


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _await(condition, log):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)


@pytest.fixture(scope="session")
def slurm():
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    if not all(shutil.which(name, path=PATH) for name in ("munged", "slurmctld", "slurmd")):
        pytest.skip("needs the slurm-wlm and munge packages")
    host = socket.gethostname().partition(".")[0]
    if not re.search(
        rf"^127\.[^#\n]*\s{re.escape(host)}(\s|$)", Path("/etc/hosts").read_text(), re.MULTILINE
    ):
        pytest.skip("Slurm listens on the host's name, and that is not a loopback address here")

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for the sockets
        home.chmod(0o755)
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(os.urandom(128))
        user = getpass.getuser()
        (home / "slurm.conf").write_text(CONFIG.format(host=host, user=user, home=home, ports=_free_ports()))
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        cluster, log = Slurm(home), home / "log"

        def start(command):
            with log.open("a") as file:
                daemon = subprocess.Popen(command.split(), env=cluster.environment, stdout=file, stderr=file)
            stack.callback(daemon.wait, 30)
            stack.callback(daemon.terminate)

        files = f"--key-file={home}/munge.key --pid-file={home}/munge.pid --seed-file={home}/munge.seed"
        start(f"munged --foreground --socket={home}/munge.socket {files}")
        _await((home / "munge.socket").exists, log)
        start("slurmctld -D -c")
        start(f"slurmd -D -N {host}")
        _await(lambda: "idle" in cluster("sinfo", "--noheader", "--format=%t"), log)
        yield cluster
        cluster("scancel", f"--user={user}")
        _await(lambda: not cluster.jobs(), log)
