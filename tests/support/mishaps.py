"""A disk that can be filled, an engine that can be killed, and commands to do that to."""

import os
import re
import shutil
import signal
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import docker
import psutil
from helpers import PROGRAM, eventually, require

from taskmill.environments.sandboxes.containers import tar_of
from taskmill.environments.trees import File


def started(*arguments, **variables):
    """As a shell starts it: at the head of a group, which Ctrl-C reaches as a whole."""
    return subprocess.Popen(
        [PROGRAM, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` has it ignored
    )


class SmallDisk:
    """It is at `folder` for the commands that it runs, and at `outside` for the test."""

    def __init__(self, folder, holder):
        self.folder, self.outside = folder, Path(f"/proc/{holder.pid}/root{folder}")
        as_user = ["--user", "--preserve-credentials"] * bool(os.geteuid())
        self._entering = ["nsenter", f"--target={holder.pid}", "--mount", *as_user]

    def leave(self, kilobytes):
        self.clear()
        with (self.outside / "ballast").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, self._free() - (kilobytes << 10))

    def clear(self):
        (self.outside / "ballast").unlink(missing_ok=True)

    def taskmill(self, *arguments, **variables):
        command = [*self._entering, PROGRAM, *map(str, arguments)]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    def _free(self):
        return shutil.disk_usage(self.outside).free


@contextmanager
def small_disk(folder):
    """A tmpfs in a mount namespace of its own, which goes with the process that holds it."""
    folder.mkdir()
    command = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid()), "sh", "-c"]
    command += ['mount -t tmpfs -o size=24m small "$0" && echo mounted && cat', folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        require(holder.stdout.readline(), "No tmpfs can be mounted in a namespace here.")
        yield SmallDisk(folder, holder)


class OwnEngine:
    """It has no network, and one image: this machine's shell with a few programs."""

    IMAGE = "small-shell:1"
    _PROGRAMS = ("sh", "sleep", "head", "rm", "mkdir", "chmod", "cat", "find", "true")

    def __init__(self, folder):
        self._folder, self.address = folder, f"unix://{folder}/docker.sock"
        self._namespace = uuid.uuid4().hex  # in case the machine's containerd is used
        self.api = docker.APIClient(self.address, version="1.41")

    def start(self):
        command = [shutil.which("dockerd", path=f"{os.environ['PATH']}:/usr/sbin")]
        command += [f"--{name}={self._folder}/{name}" for name in ("data-root", "exec-root")]
        command += [f"--pidfile={self._folder}/pid", f"--host={self.address}", "--bridge=none"]
        command += [f"--containerd-namespace={self._namespace}"]
        command += [f"--{name}=false" for name in ("iptables", "ip-forward", "ip-masq")]
        for stale in ("pid", "exec-root/containerd/containerd.pid"):
            (self._folder / stale).unlink(missing_ok=True)
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        assert eventually(self._answers, 120), (self._folder / "log").read_text()[-2000:]

    def end(self, ending):
        helpers = psutil.Process(self.process.pid).children()
        self.process.send_signal(ending)
        self.process.wait()
        assert eventually(lambda: all(map(_has_ended, helpers)))

    def load_image(self):
        programs = {f"bin/{name}": shutil.which(name) for name in self._PROGRAMS}
        linked = subprocess.run(["ldd", *programs.values()], capture_output=True, text=True).stdout
        programs |= {path[1:]: path for path in re.findall(r"(/\S+) \(0x", linked)}
        files = {name: File(Path(at).read_bytes(), "executable") for name, at in programs.items()}
        files |= {"tmp/.keep": File(b""), "app/.keep": File(b"")}
        self.api.import_image_from_data(tar_of(files), *self.IMAGE.split(":"))

    def _answers(self):
        try:
            return self.api.ping()
        except OSError:
            return False


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
