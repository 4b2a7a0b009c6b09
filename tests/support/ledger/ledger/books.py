import os
import subprocess


class Books:
    """Entries in a PostgreSQL database."""

    def ask(self, query):
        command = ["psql", os.environ["LEDGER_DATABASE"], "-qtAc", query]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def enter(self, cents):
        self.ask(f"insert into entries values ({cents:d})")

    def balance(self):
        return int(self.ask("select coalesce(sum(cents), 0) from entries"))
