"""How a job in a sandbox can end."""

from typing import Literal

Ending = Literal[
    "finished", "timeout", "crash", "memory", "processes", "disk", "output", "build", "services"
]

# Each completes "it ...".
ENDINGS = {
    "timeout": "does not finish in time",
    "crash": "ends the interpreter",
    "memory": "takes more memory than sandbox.memory_mb",
    "processes": "starts more processes and threads than sandbox.processes",
    "disk": "writes more than sandbox.disk_mb",
    "output": "prints more than sandbox.output_mb",
    "build": "does not compile",
    "services": "cannot start its services",
}
