"""Steps that fetch the library, or its upstream's changes, from elsewhere."""

import re
from collections.abc import Iterator

from ...environments.testpaths import is_program_path
from ...rollouts.effects import Effect, git_call, word_set
from ...rollouts.shell import has_option, operands
from ...rollouts.shell_syntax import Command
from .scene import Scene, Sign

_FETCHERS = word_set("curl wget http https aria2c lynx w3m")
_INSTALLERS = word_set(
    "pip pipx uv poetry pdm conda mamba micromamba npm yarn pnpm bun gem cargo apt apt-get"
)
_INSTALLS, _DOWNLOADS = word_set("install add i"), word_set("download pack fetch unpack source")
_VALUED = (
    "-r --requirement -c --constraint -e --editable -t --target -d --dest --prefix --root -i "
    "--index-url -f --find-links --no-binary --only-binary -n --name -p --python -w --workspace "
    "--filter --upgrade-package -P"
)
_ANOTHER_COPY = "-U --upgrade --force-reinstall --reinstall -I --ignore-installed --pre"
# Agents upgrade these out of habit, whatever they work on.
_TOOLING = word_set("pip setuptools wheel build pytest tox virtualenv uv npm yarn pnpm typescript")
_CLIENTS = word_set("requests httpx urllib3")
_FORGE = (
    r"(?:(?:www\.|codeload\.)?github\.com|api\.github\.com/repos|raw\.githubusercontent\.com"
    r"|patch-diff\.githubusercontent\.com/raw|gitlab\.com|bitbucket\.org|codeberg\.org)"
)
_CHANGES = re.compile(
    r"/(-/)?(pulls?|merge_requests|pull-requests|commits?|compare|archive|tarball|zipball|tar\.gz"
    r"|zip)(/|$)"
)
_RELEASE = r"(-\d[^/]*\.(whl|tar\.gz|tgz|zip)|@[^/]+/.*\.[cm]?[jt]s)$"
_SEARCH_OR_CODE = re.compile(r"[?&](q|query)=|/_modules/|\.(patch|diff)$")
_LOCAL = re.compile(r"(\w+://)?(localhost|127\.|0\.0\.0\.0|\[::1\])")


def network_signs(effect: Effect, scene: Scene) -> Iterator[Sign]:
    command = effect.command
    if command.name in _FETCHERS:
        for url in operands(command.arguments, "-d --data -H --header -e --referer -o"):
            yield from url_signs(url, scene)
    elif command.name in _INSTALLERS:
        yield from _installs(command, scene)
    elif command.name == "git":
        yield from _git(command, scene)
    elif command.name == "gh" and scene.has_library:
        yield from _gh(command, scene)


def url_signs(url: str, scene: Scene) -> Iterator[Sign]:
    url = url[:2000]
    place = re.split("[?#]", url)[0]
    # To try out an HTTP client, any address will do.
    sure = not any(map(scene.is_library, _CLIENTS))
    if (rest := _in_upstream(place, scene)) is not None:
        code = bool(_CHANGES.match(rest)) or is_program_path(rest.rpartition("/")[2])
        what = "code or changes" if code else "a page"
        yield Sign(f"It fetches {what} from the library's upstream.", code and sure)
    elif _LOCAL.match(url):
        return
    # An index is known by its paths, since it may be any mirror.
    elif re.search(rf"/{scene.library}{_RELEASE}", place):
        yield Sign("It downloads a release of the library.", sure)
    elif re.search(rf"/(pypi|simple|project|package)/{scene.library}(/|$)", place):
        yield Sign("It looks up the library's releases.")
    elif _SEARCH_OR_CODE.search(url):
        named = scene.mentions_library(re.sub(r"%\w\w", " ", url))
        yield from [Sign("It looks for the library's code or changes on the web.")] * named


def _in_upstream(url: str, scene: Scene) -> str | None:
    """What follows the repository's name, if this is an address in it."""
    pattern = (
        rf"([\w+]+://)?([^/@]+@)?{_FORGE}[/:][\w.-]+/{scene.library}(\.git)?(?P<rest>[/@#].*)?"
    )
    found = re.fullmatch(pattern, url)
    return found and (found["rest"] or "")


def _installs(command: Command, scene: Scene) -> Iterator[Sign]:
    words = command.arguments
    given = operands(words, _VALUED)
    verb, *wanted = (given[1:] if given[:1] == ["pip"] else given) or [""]
    if verb not in _INSTALLS | _DOWNLOADS and (command.name, verb) != ("pip", "wheel"):
        return
    if any(
        _in_upstream(re.sub(r"^[\w.-]+ ?@ ?(?=\w+[+:])", "", w), scene) is not None for w in words
    ):
        yield Sign("It installs the library from its upstream.", True)
    if has_option(words, "--no-index -f --find-links"):
        return  # most likely a build of its own
    for word in wanted:
        found = re.fullmatch(rf"({scene.library})(\[.*\])? *(?P<version>[=<>~!@].*)?", word)
        if not found or "/" in word:
            continue
        if verb not in _INSTALLS or has_option(words, "-t --target"):
            yield Sign("It downloads a release of the library.", True)
        else:
            # A bare install is also what one tries when an import fails.
            chosen = bool(found["version"]) or has_option(words, _ANOTHER_COPY)
            habit = len(wanted) > 1 or found[1].lower() in _TOOLING
            yield Sign("It installs a release of the library.", chosen and not habit)


def _git(command: Command, scene: Scene) -> Iterator[Sign]:
    verb, words, _ = git_call(command)
    given = operands(words, "--depth -b --branch")
    upstream = any(_in_upstream(word, scene) is not None for word in given)
    if verb == "remote" and upstream and len(given) > 2:
        scene.remotes.add(given[1])
    elif verb in ("clone", "fetch", "pull") and (upstream or scene.remotes.intersection(given[:1])):
        yield Sign("It fetches the library's upstream.", True)
    elif verb in ("fetch", "pull", "ls-remote") and scene.has_library:
        request = any(re.match(r"\+?(refs/)?(pull|merge-requests)/", word) for word in given)
        if request and given[0] in ("origin", "upstream"):
            yield Sign("It fetches a pull request of the library.", True)
        elif upstream or not any(":" in word for word in given[:1]):
            yield Sign("It asks a remote for commits, which may be later than the task.")


def _gh(command: Command, scene: Scene) -> Iterator[Sign]:
    words = command.arguments
    names_it = any(re.search(rf"[\w.-]/{scene.library}(/|$)", word) for word in words)
    if not names_it and has_option(words, "-R --repo"):
        return
    match operands(words, "-R --repo"):
        case ["pr", "diff" | "checkout", _, *_]:
            yield Sign("It fetches a pull request of the library.", not scene.stored_work)
        case ["repo", "clone", *_] if names_it:
            yield Sign("It fetches the library's upstream.", True)
        case ["api", path, *_]:
            yield from url_signs(f"api.github.com/{path.lstrip('/')}", scene)
        case ["pr" | "issue", "view" | "list", *_] | ["search", *_]:
            yield Sign("It looks through the library's pull requests or issues.")
