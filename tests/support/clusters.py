"""A real Ray cluster on this machine, whose nodes see neither the workspace nor each other's files.

It lives in a network namespace that has only loopback. Run as a program, this file is a node, or
the process that holds that namespace.
"""

import contextlib
import fcntl
import os
import secrets
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

ADDRESS = "127.0.0.1:6379"
HEAD = "a"
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or Ray reports that its reports are off
    # Whatever its name says, this has Ray take loopback, and not look for an outward address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "DO_NOT_TRACK": "1",
}
# By default a dead node is noticed after 15 s or more.
_WATCHFUL = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
# What must not depend on where the work was done.
OUTCOMES = {
    "tasks": "select task_id, status, statement from tasks",
    "rejections": "select candidate_id, reason from rejections",
    "verifiers": "select task_id, verifier_version, fail_to_pass, pass_to_pass, case_ids "
    "from verifiers",
    "overlays": "select overlay_id from overlays",
    "rollouts": "select rollout_id, patch from rollouts",
    "verdicts": "select rollout_id, verifier_version, outcome from verdicts",
    "findings": "select finding_id, kind from findings",
}
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


class Cluster:
    """Nodes install from the folder `wheels`, and cannot see the folders in `hidden`."""

    def __init__(self, wheels, hidden, cpus=1):
        self._wheels, self._hidden, self._cpus = Path(wheels).resolve(), hidden, cpus
        self._nodes, self._variables = {}, _QUIET | {"RAY_AUTH_TOKEN": secrets.token_hex()}

    def __enter__(self):
        self.root = Path(tempfile.mkdtemp(prefix="nodes"))  # short, for the sockets' names
        self._link, theirs = socket.socketpair()
        is_root = os.geteuid() == 0
        with theirs:
            command = ["unshare", "--net", *["--map-root-user"] * (not is_root)]
            self._holder = subprocess.Popen([*command, sys.executable, __file__], stdin=theirs)
        assert self._link.recv(1), "No network namespace could be made."
        self._enter = [shutil.which("nsenter"), f"--target={self._holder.pid}", "--net"]
        self._enter += ["--user", "--preserve-credentials"] * (not is_root)
        return self

    def __exit__(self, *details):
        for name in list(self._nodes):
            self.kill(name)
        self._link.close()
        self._holder.wait()
        shutil.rmtree(self.root)

    def start(self, name, *, hiding=(), **variables):
        """The head comes first. A node that is started again still has its files."""
        home = self.root / name
        (home / "index").mkdir(parents=True, exist_ok=True)
        # Without this file, Ray asks the clouds' metadata addresses which of them it is in.
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        command = [
            shutil.which("unshare"),
            "--pid",
            "--fork",
            "--mount-proc",
            shutil.which("bwrap"),
        ]
        command += ["--dev-bind", "/", "/"]
        for folder in (*self._hidden, *hiding, self.root):
            command += ["--tmpfs", folder]
        command += ["--bind", home, home, "--ro-bind", self._wheels, self._wheels, "--chdir", home]
        command += [sys.executable, __file__, name, str(self._cpus)]
        own = {"HOME": str(home), "PATH": os.environ["PATH"], "UV_NO_CONFIG": "1"}
        own |= {"UV_DEFAULT_INDEX": (home / "index").as_uri(), "UV_FIND_LINKS": str(self._wheels)}
        with (home / "output").open("ab") as output:
            node = self._nodes[name] = subprocess.Popen(
                [*self._enter, *command],
                env=self._variables | own | variables,
                stdin=subprocess.PIPE,  # it ends when this closes
                stdout=subprocess.PIPE,
                stderr=output,
                start_new_session=True,
            )
        assert node.stdout.readline() == b"up\n", (home / "output").read_text()

    def kill(self, name):
        """All of its processes at one stroke, as when a machine goes."""
        with self._nodes.pop(name) as node:
            for first in psutil.Process(node.pid).children():
                first.kill()

    def processes(self, name, word):
        """Those of a node that have the word in their command line."""
        found = []
        for process in psutil.Process(self._nodes[name].pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] * (word in " ".join(process.cmdline()))
        return found

    def sandboxes(self, name):
        return self.processes(name, "/launch.py")

    def is_testing(self, name):
        """Whether a supervisor there has forked for a job."""
        with contextlib.suppress(psutil.Error):
            return sum(process.name() != "bwrap" for process in self.sandboxes(name)) > 1
        return False

    def kill_workers(self, name):
        """The processes that are running a batch. Their node lives on."""
        for worker in self.processes(name, "ray::taskmill-batch"):
            worker.kill()

    def environments(self, name):
        """The folders of those that a node has."""
        return sorted((self.root / name).glob(".cache/taskmill/node/environments/*/*/files/*"))

    def popen(self, *command, variables=(), **options):
        """A process that can reach the cluster, and sees all files."""
        given = {**os.environ, **self._variables, **dict(variables)}
        return subprocess.Popen([*self._enter, *map(str, command)], env=given, text=True, **options)

    def listener(self):
        """A socket on which this process can serve those inside."""
        self._link.send(b"?")
        return socket.socket(fileno=socket.recv_fds(self._link, 1, 1)[1][0])


def outcomes(workspace):
    return {name: sorted(workspace.sql(query).rows()) for name, query in OUTCOMES.items()}


def _hold():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    link = socket.socket(fileno=0)
    link.send(b"!")
    while link.recv(1):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            socket.send_fds(link, [b"!"], [listener.fileno()])


def _be_node(name, cpus):
    """As `ray start` does, which however has no way to keep a second node to loopback."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    head = {"gcs_server_port": int(ADDRESS.rpartition(":")[2]), "_system_config": _WATCHFUL}
    parameters = RayParams(
        node_name=name,
        node_ip_address="127.0.0.1",
        num_cpus=int(cpus),
        num_gpus=0,
        resources={"TPU": 0},  # a TPU would be looked up at a metadata address
        object_store_memory=200 << 20,
        temp_dir=str(Path.home()),
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        **(head if name == HEAD else {"gcs_address": ADDRESS}),
    )
    Node(parameters, head=name == HEAD, shutdown_at_exit=False, spawn_reaper=False)
    print("up", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _be_node(*sys.argv[1:]) if sys.argv[1:] else _hold()
