"""Runs the `taskmill` program in forks of a process that has done its imports, and nothing else.

Each command still has a process, a folder and streams of its own, and ends as Python does.
"""

import atexit
import json
import os
import runpy
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor


class Forks:
    def __init__(self):
        self.lock = threading.Lock()
        self._process = self._link = self._variables = None
        atexit.register(self.close)

    def run(self, command, cwd, stdin):
        """As `subprocess.run` with text and captured output. The caller holds the lock."""
        self._start()
        (source, feed), (output, out), (errors, err) = os.pipe(), os.pipe(), os.pipe()
        request = json.dumps([command, os.path.abspath(cwd or os.curdir)]).encode()
        socket.send_fds(self._link, [request], [source, out, err])
        for descriptor in (source, out, err):
            os.close(descriptor)
        with ThreadPoolExecutor(2) as pool:
            texts = pool.map(_read, (output, errors))
            try:
                with open(feed, "w") as file:
                    file.write(stdin or "")
            except BrokenPipeError:
                pass
            return subprocess.CompletedProcess(command, int(self._link.recv(16)), *texts)

    def close(self):
        """Returns what the process printed by itself."""
        if self._process:
            self._link.close()
            process, self._process = self._process, None
            return process.communicate()[1]
        return None

    def _start(self):
        """Imports may read the variables, so other variables need another process."""
        variables = {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"}
        if self._process and variables == self._variables:
            return
        self.close()
        self._link, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._variables = variables
            # Python looks at its streams as it starts, so they are pipes already.
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(
                command, env=variables, pass_fds=[theirs.fileno()], **pipes
            )
        if not self._link.recv(16):
            raise RuntimeError(f"taskmill does not import: {self.close().decode()}")


def _read(descriptor):
    with open(descriptor) as file:
        return file.read()


def _serve():
    """Returns a command in each fork, and nothing once the tests have gone."""
    with socket.socket(fileno=int(sys.argv[1])) as link:
        link.send(b"ready")
        while (message := socket.recv_fds(link, 1 << 18, 3))[0]:
            request, streams = json.loads(message[0]), message[1]
            if (child := os.fork()) == 0:
                for number, descriptor in enumerate(streams):
                    os.dup2(descriptor, number)
            for descriptor in streams:
                os.close(descriptor)
            if child == 0:
                return request
            link.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    return None


if __name__ == "__main__":
    import gc

    gc.disable()
    for name in ("taskmill.cli.commands", "taskmill.api"):  # in a command's own order
        __import__(name)
    gc.freeze()
    gc.enable()
    if request := _serve():
        sys.argv, folder = request
        os.chdir(folder)
        runpy.run_path(sys.argv[0], run_name="__main__")
