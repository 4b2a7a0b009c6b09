"""Time and peak memory of a snapshot and of a purge, over the rows of `made_up_history.py`.

    python benchmarks/leaving.py [ROLLOUTS]      # 1,000,000 by default

They have no transcripts. `rollout_files.py` measures a snapshot with those.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import PROGRAM, measured, table


def main() -> None:
    size = sys.argv[1] if sys.argv[1:] else "1000000"
    with tempfile.TemporaryDirectory() as scratch:
        root, snapshot = Path(scratch, "workspace"), Path(scratch, "snapshot")
        filling = Path(__file__).with_name("made_up_history.py")
        subprocess.run([sys.executable, filling, size, root], check=True)
        commands = {
            "A snapshot": ["export", "warehouse", "-o", snapshot],
            "A purge of one of 500 repositories": ["purge", "repo7", "--yes"],
        }
        rows = [[what, measured([PROGRAM, *c, "-w", root]).told()] for what, c in commands.items()]
        print(table(["", f"{int(size):,} rollouts"], rows))


if __name__ == "__main__":
    main()
