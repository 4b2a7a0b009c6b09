"""A driver that does what each line of its input names, and answers with a line of JSON.

python driving.py WORKSPACE
"""

import json
import logging
import os
import sys
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from threading import Semaphore

from taskmill.api import Workspace
from taskmill.api.batches import Threads
from taskmill.api.context import log
from taskmill.api.seats import Seat
from taskmill.environments.desks import Clock
from taskmill.environments.workers import Worker
from taskmill.flows.cluster import on_cluster
from taskmill.flows.cluster.use import ClusterUse
from taskmill.verifiers.grading import grade
from taskmill.warehouse.errors import BadInput, TaskmillError


def look(places, problem):
    log.warning("A batch's warning.")
    return {"folder": str(problem.bench.folder), "sees": [*filter(os.path.exists, places)]}


def before_and_after(problem):
    return [grade(problem, patch).outcome for patch in (b"", problem.task.reference_patch)]


def refuse(problem):
    raise BadInput("A batch's refusal.")


def die(problem):
    os._exit(1)


def linger(problem):
    with Worker(problem.bench, problem.start) as worker:
        worker.shell("sleep 600", 600)


class Driver(logging.Handler):
    def __init__(self, root):
        super().__init__(logging.WARNING)
        self.root, self.stack, self.warnings = root, ExitStack(), []

    def emit(self, record):
        self.warnings.append(record.getMessage())

    def join(self):
        self.stack.close()
        self.context, self.use = (workspace := Workspace(self.root))._context, ClusterUse()
        task = workspace.sql("select min(task_id) from tasks where repo_id = 'tally'").item()
        self.problem = self.context.problem(task)
        self.stack.enter_context(on_cluster(self.context, self.use))

    def look(self, *places):
        return list(self.context.run_batches(partial(look, places), [self.problem] * 3))

    def grade(self, task_id):
        return list(self.context.run_batches(before_and_after, [self.context.problem(task_id)]))

    def batch(self, name):
        import taskmill.flows.cluster.batches

        taskmill.flows.cluster.batches.MAX_LOSSES = 1  # each new worker takes seconds to start
        return list(self.context.run_batches(globals()[name], [self.problem]))

    def desk(self):
        def work(seat):
            with self.context.open_desk(seat, Clock(Semaphore())) as desk:
                desk.run("sleep 600", 600)

        return list(Threads(1)(work, [Seat(self.problem, None)]))

    def answer(self, name, *arguments):
        self.warnings = []
        try:
            found = {"result": getattr(self, name)(*arguments)}
        except (TaskmillError, KeyboardInterrupt) as error:
            found = {"error": f"{type(error).__name__}: {error}"}
        return found | {"warnings": self.warnings, "use": asdict(self.use)}


def main():
    log.propagate = False
    log.addHandler(driver := Driver(Path(sys.argv[1])))
    with driver.stack:
        for line in sys.stdin:
            print(json.dumps(driver.answer(*json.loads(line))), flush=True)


if __name__ == "__main__":
    import driving  # so that nodes find the batches by their module's name

    driving.main()
