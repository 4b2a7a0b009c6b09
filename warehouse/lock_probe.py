"""A script that prints the positions of the files among its arguments that DuckDB has open.

It needs a process of its own. Closing a file drops all of a process's POSIX locks on it, and the
caller may be the very notebook that has the file open.
"""

import fcntl
import sys

if __name__ == "__main__":
    for position, path in enumerate(sys.argv[1:]):
        try:
            with open(path, "r+b") as file:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except FileNotFoundError:
            pass
        except OSError:  # also if there is no telling
            print(position)
