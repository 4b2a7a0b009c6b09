"""Hands a build the secrets that are named for it, and sees that it leaves no trace of them."""

import base64
import io
import os
import re
import tarfile
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote

from .grants import Grant, current_grant
from .installers import BuildError, without_credentials
from .recipes import SECRET, Recipe
from .trees import Tree

_LOGIN = re.compile(r"https?://([^/@\s]+)@")
_SHORTEST = 4  # anything shorter is in every file
_BLOCK_BYTES = 1 << 20


def grant_for(recipe: Recipe, withheld: Collection[str] = ()) -> Grant:
    """Raises BuildError if a secret is not set."""
    values = {name: os.environ.get(name, "") for name in recipe.secrets or ()}
    if missing := [name for name, value in values.items() if not value.strip()]:
        raise BuildError(
            f"Its settings name the secret {missing[0]}, and no such variable is set. Export it"
        )

    def filled(urls: Iterable[str] | None) -> list[str]:
        return [SECRET.sub(lambda m: quote(values[m[1]].strip(), safe=""), u) for u in urls or ()]

    indexes, hosts, variables = filled(recipe.indexes), filled(recipe.git_hosts), dict(values)
    if indexes:
        # The first that has a package decides, so that no public one can take a private one's name.
        variables |= {"UV_INDEX": " ".join(indexes), "UV_INDEX_STRATEGY": "first-index"}
        variables["PIP_EXTRA_INDEX_URL"] = " ".join(indexes)
    for number, host in enumerate(f"{host.rstrip('/')}/" for host in hosts):
        variables[f"GIT_CONFIG_KEY_{number}"] = f"url.{host}.insteadOf"
        variables[f"GIT_CONFIG_VALUE_{number}"] = without_credentials(host)
        variables |= {"GIT_CONFIG_COUNT": str(len(hosts)), "GIT_TERMINAL_PROMPT": "0"}
    if values:  # other builds could read a cache
        variables |= {"UV_NO_CACHE": "1", "PIP_NO_CACHE_DIR": "1"}
    traces = {form: name for name, value in values.items() for form in _forms(value.strip())}
    for url, pattern in zip(
        (*indexes, *hosts), (*(recipe.indexes or ()), *(recipe.git_hosts or ())), strict=True
    ):
        if (login := _LOGIN.match(url)) and (named := SECRET.findall(pattern)):
            traces[_as_header(login[1])] = named[-1]
    return Grant(variables, frozenset(withheld), traces)


def logins_in(variables: dict[str, str]) -> dict[str, str]:
    """The traces of the passwords in addresses, such as a proxy's, with their variables' names."""
    return {form: name for name, value in variables.items() for form in _login_forms(value)}


def _forms(value: str) -> Iterator[str]:
    """Of a key file, each long line is a trace by itself."""
    lines = [line for line in value.splitlines() if len(line) > 40]
    yield from (value, quote(value, safe=""), *lines) if len(value) >= _SHORTEST else ()
    yield from _in_base64(value)
    yield from _login_forms(value)


def _in_base64(value: str) -> Iterator[str]:
    """Wherever it stands in a longer text, such as `user:TOKEN`. Its neighbours decide the ends."""
    data = os.fsencode(value)
    for before in range(3) if len(data) >= 2 * _SHORTEST else ():
        whole = base64.b64encode(bytes(before) + data).decode()
        yield whole[(0, 2, 3)[before] : (before + len(data)) * 8 // 6]


def _login_forms(text: str) -> Iterator[str]:
    for login in _LOGIN.findall(text):
        if len(password := login.rpartition(":")[2]) >= _SHORTEST:
            yield from (password, unquote(password), _as_header(login))
            yield from _in_base64(unquote(password))


def _as_header(login: str) -> str:
    return base64.b64encode(os.fsencode(unquote(login))).decode()


def refuse_traces(files: Iterable[tuple[str, IO[bytes]]], place: str) -> None:
    """`place` completes "FILE in ...". The files are not read if there is nothing to look for."""
    grant = current_grant()
    traces = {os.fsencode(trace): name for trace, name in grant.traces.items()}
    overlap = max(map(len, traces), default=0)
    for path, file in files if traces else ():
        seen = os.fsencode(path)
        while True:
            block = file.read(_BLOCK_BYTES)
            seen = seen[-overlap:] + block if len(seen) > _BLOCK_BYTES else seen + block
            if name := next((name for trace, name in traces.items() if trace in seen), None):
                raise BuildError(
                    f"The secret {name} would be kept in {grant.redact(path)} in {place}, so "
                    "nothing was kept. Have the command that writes it remove it again. If it is "
                    "no secret, such as a user's name, write it out in the settings"
                )
            if not block:
                break


def in_tree(tree: Tree) -> Iterator[tuple[str, IO[bytes]]]:
    return ((path, io.BytesIO(file.data)) for path, file in tree.items())


def in_folder(folder: Path) -> Iterator[tuple[str, IO[bytes]]]:
    for path in (Path(top, name) for top, _, names in os.walk(folder) for name in names):
        if path.is_symlink():
            yield str(path.relative_to(folder)), io.BytesIO(os.fsencode(os.readlink(path)))
        elif path.is_file():
            with path.open("rb") as file:
                yield str(path.relative_to(folder)), file


def in_archive(chunks: Iterable[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    """The files of a tar archive, as a Docker engine sends one."""
    with tempfile.TemporaryFile() as spool:
        spool.writelines(chunks)
        yield from _members(spool)


def in_layers(saved: Iterable[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    """Of a saved image: also the files that a later layer deletes, its settings and its history."""
    for name, file in in_archive(saved):
        is_layer = tarfile.is_tarfile(file)
        file.seek(0)
        yield from _members(file) if is_layer else [(name, file)]


def _members(stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    stream.seek(0)
    with tarfile.open(fileobj=stream) as archive:
        for member in archive:
            file = archive.extractfile(member) if member.isfile() else None
            yield member.name, file or io.BytesIO(os.fsencode(member.linkname))
