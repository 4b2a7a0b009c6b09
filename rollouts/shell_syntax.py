"""Splits a shell command line into simple commands, without running any of it.

tree-sitter-bash will not do: it ends a here-document at any line that starts like its delimiter,
so that text is read as commands, and it takes quadratic time over some input.
"""

import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

UNKNOWN = "$UNKNOWN"
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.S)

_MAX_DEPTH, _MAX_TOKENS, _MAX_VALUE = 30, 50_000, 1000
_BLANK = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?")
_REDIRECT = re.compile(r"\d{0,4}(<<<|<<-|<<|&>>|&>|>>|>&|<&|>\||<>|>(?!\()|<(?!\())")
_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|[;&|\n()]")
_PLAIN = re.compile(r"[^ \t\n;&|()<>'\"\\$`]+")
_INERT = re.compile(r"[^\"'\\$`(){}]+")
_NAME = re.compile(r"\$(?:([A-Za-z_]\w*|[\d@*#?$!-])|\{(\w+)\})")
_SINGLE = re.compile(r"'([^']*)'")
_ANSI = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.S)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.S)
_NO_PARAMETERS = re.compile(r"\([ \t]*\)")
_ONE_PATTERN = re.compile(r" +in +([\w./*~-]{1,200}) *[;\n]")
_CLOSERS = {"if": "fi", "while": "done", "until": "done", "{": "}"}


class Expanded(str):
    """A word that the shell works out as it runs. What is not known of it is left as written."""


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)  # by redirection
    reads: list[str] = field(default_factory=list)
    appends: bool = False
    stdin: str | None = None  # a here-document or here-string
    assigns: list[str] = field(default_factory=list)  # the names of variables
    folder: str = "."  # where `cd` has led
    source: "Command | None" = field(default=None, repr=False, compare=False)  # piped from
    wraps: bool = False  # it is there to start the commands that follow it
    module: bool = False  # run by `python -m`
    unreadable: bool = False  # it stands for the rest of a line that does not parse

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    @property
    def name(self) -> str:
        """The program without its folder, and Python's and pip's without a version."""
        return _name_of(self.words[0]) if self.words else ""

    @property
    def input(self) -> str | None:
        """What it is fed, where the text shows that."""
        return self.source._printed(self.source.stdin) if self.source else self.stdin

    @property
    def output(self) -> str | None:
        return self._printed(self.input)

    def _printed(self, fed: str | None) -> str | None:
        if self.name == "tee" or self.words == ["cat"]:
            return fed
        if self.name not in ("echo", "printf"):
            return None
        text = " ".join(word for word in self.arguments if word not in ("-e", "-n", "%s", "%s\\n"))
        return (_unescape(text) if self.name == "printf" or "-e" in self.words else text) + "\n"


@lru_cache(maxsize=256)  # every rule asks it of every command
def _name_of(program: str) -> str:
    name = program.rpartition("/")[2]
    return found[1] if (found := re.fullmatch(r"(python|pip)[\d.]+", name)) else name


def locate(folder: str, path: str) -> str:
    """A path from where the line began, or an absolute one."""
    path = re.sub(r"^\$(PWD\b|\{PWD\}|\(pwd\))", ".", path)
    found = posixpath.normpath(
        path if path.startswith(("~", "$")) else posixpath.join(folder, path)
    )
    return found if len(found) <= _MAX_VALUE else UNKNOWN


def split(line: str, folder: str = ".") -> tuple[list[Command], str]:
    """The commands in the order that they start, and the folder that the shell is left in."""
    scanner = _Scanner(line, folder)
    try:
        scanner.commands()
    except _Unreadable:
        scanner.found.append(Command([Expanded(UNKNOWN)], unreadable=True))
    return scanner.found, scanner.folder


def _unescape(text: str) -> str:
    return re.sub(r"\\([nt\\'\"])", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), text)


class _Unreadable(Exception):
    pass


class _Scanner:
    def __init__(self, text: str, folder: str) -> None:
        self.text, self.at, self.folder, self.previous = text, 0, folder, folder
        self.found: list[Command] = []
        self.values: dict[str, str] = {}
        self.documents: list[tuple[Command, str, bool, bool]] = []
        self.depth = self.tokens = self.expansions = 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def skip(self, text: str) -> bool:
        found = self.text.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def more(self) -> bool:
        self.tokens += 1
        if self.tokens > _MAX_TOKENS or self.depth > _MAX_DEPTH:
            raise _Unreadable
        return self.at < len(self.text)

    def commands(self, nested: bool = False) -> None:
        command, unclosed = Command(), list[str]()
        while self.take(_BLANK) and self.more():
            if redirect := self.take(_REDIRECT):
                self.redirect(command, redirect[1])
            elif self.take(_NO_PARAMETERS):
                command = Command()  # what came before was the name of a function
            elif not command.words and self.skip("(("):
                self.enclosed(")", opened=2)
            elif not (operator := self.take(_OPERATOR)):
                start, word = self.at, self.word()
                written = self.text[start : self.at]
                if command.words:
                    command.words.append(word)
                elif ASSIGNMENT.match(written):
                    self.assign(command, word)
                elif written == "[[":
                    self.words_until("]]")
                elif not self.keyword(written, unclosed):
                    command.words.append(word)
            elif operator[0] == "(":
                if command.words not in ([], ["time"]):
                    raise _Unreadable
                self.subshell()
            else:
                self.finish(command)
                piped = operator[0] in ("|", "|&")
                if operator[0] != "\n" or command.words:
                    command = Command(source=command if piped else None)
                else:
                    command = Command(source=command.source)
                if operator[0] == "\n":
                    self.here_documents()
                elif operator[0] in (";;", ";&", ";;&"):
                    self.case_pattern(unclosed)
                elif operator[0] == ")":
                    if unclosed or not nested:
                        raise _Unreadable
                    return
        self.finish(command)
        if nested or unclosed or (command.source and not command.words):
            raise _Unreadable

    def finish(self, command: Command) -> None:
        command.folder = self.folder
        if command.words or command.writes or command.reads or command.assigns:
            self.found.append(command)
        if command.program in ("export", "local", "declare", "readonly"):
            for word in filter(ASSIGNMENT.match, command.arguments):
                self.assign(command, word)
        elif command.program in ("cd", "pushd", "popd"):
            back = command.program == "popd" or command.words[-1] == "-"
            target = locate(self.folder, command.words[-1] if command.arguments else "~")
            self.previous, self.folder = self.folder, self.previous if back else target

    def assign(self, command: Command, word: str) -> None:
        name, _, value = word.partition("=")
        if not value and self.skip("("):
            self.words_until(")")
        command.assigns.append(name.rstrip("+"))
        self.values[name] = value if 0 < len(value) <= _MAX_VALUE else UNKNOWN

    def keyword(self, word: str, unclosed: list[str]) -> bool:
        if word in _CLOSERS:
            unclosed.append(_CLOSERS[word])
        elif word in ("fi", "done", "}", "esac"):
            if not unclosed or unclosed.pop() != word:
                raise _Unreadable
        elif word in ("for", "select"):
            unclosed.append("done")
            self.loop_header()
        elif word == "case":
            unclosed.append("esac")
            self.words_until("in")
            self.case_pattern(unclosed)
        elif word == "function":
            self.take(_BLANK)
            self.word()
        else:
            return word in ("then", "elif", "else", "do", "!")
        return True

    def loop_header(self) -> None:
        self.take(_BLANK)
        if self.skip("(("):
            self.enclosed(")", opened=2)
        else:
            name = self.word()
            self.found.append(Command(assigns=[name], folder=self.folder))
            self.values.pop(name, None)
            if only := _ONE_PATTERN.match(self.text, self.at):
                self.values[name] = only[1]
        self.words_until(";", "\n", "do")

    def case_pattern(self, unclosed: list[str]) -> None:
        if unclosed[-1:] != ["esac"]:
            raise _Unreadable
        if self.words_until(")", "esac") == "esac":
            unclosed.pop()

    def words_until(self, *ends: str) -> str:
        """Pass over words that are not a command, though they may hold some."""
        while self.take(_BLANK) and self.more():
            start = self.at
            if self.text[start] in ";&|\n()<>" and not self.text.startswith(("<(", ">("), start):
                self.at += 1
            else:
                self.word()
            if (word := self.text[start : self.at]) in ends:
                return word
        raise _Unreadable

    def redirect(self, command: Command, operator: str) -> None:
        self.take(_BLANK)
        start, target = self.at, self.word()
        if operator == "<<<":
            command.stdin = target
        elif operator in ("<<", "<<-"):
            quoted = self.text[start : self.at] != target
            self.documents.append((command, target, quoted, operator == "<<-"))
        elif operator == "<":
            command.reads.append(target)
        elif operator.endswith("&") and re.fullmatch(r"\d*-?", target):
            return
        elif not target.startswith("/dev/"):
            command.writes.append(target)
            command.appends |= operator.endswith(">>")

    def here_documents(self) -> None:
        documents, self.documents = self.documents, []
        for command, delimiter, quoted, indented in documents:
            tabs = r"\t*" * indented
            last = re.compile(rf"^{tabs}{re.escape(delimiter[:_MAX_VALUE])}$", re.M)
            end = last.search(self.text, self.at)
            body = self.text[self.at : end.start() if end else None]
            self.at = end.end() if end else len(self.text)
            self.skip("\n")
            command.stdin = body = re.sub(r"(?m)^\t+", "", body) if indented else body
            if not quoted:
                # A stray backtick spoils only the document: the shell goes on to the next line.
                with suppress(_Unreadable):
                    command.stdin = self.within(body, document=True)

    def within(self, text: str, document: bool = False) -> str:
        outer = self.text, self.at, self.folder, self.depth
        self.text, self.at, self.depth = text, 0, self.depth + 1
        try:
            return self.enclosed("") if document else self.commands() or ""
        except _Unreadable:
            self.found.append(Command([Expanded(UNKNOWN)], unreadable=True))
            raise
        finally:
            self.text, self.at, self.folder, self.depth = outer

    def subshell(self) -> None:
        folder, self.depth = self.folder, self.depth + 1
        self.commands(nested=True)
        self.folder, self.depth = folder, self.depth - 1

    def word(self) -> str:
        start, before, parts = self.at, self.expansions, list[str]()
        while self.more():
            if plain := self.take(_PLAIN):
                parts.append(plain[0])
            elif single := self.take(_SINGLE):
                parts.append(single[1])
            elif ansi := self.take(_ANSI):
                parts.append(_unescape(ansi[1]))
            elif self.skip('"'):
                parts.append(self.enclosed('"'))
            elif self.skip("\\"):
                parts.append(self.text[self.at : self.at + 1].strip("\n"))
                self.at += 1
            elif self.text.startswith(("$", "`", "<(", ">("), self.at):
                parts.append(self.expansion())
            else:
                break
        if self.at == start:
            raise _Unreadable
        return Expanded("".join(parts)) if self.expansions > before else "".join(parts)

    def enclosed(self, closer: str, opened: int = 1) -> str:
        """Text in which only expansions are live. With no closer it runs to the end."""
        parts: list[str] = []
        self.depth += 1
        while self.more():
            character = self.text[self.at]
            if inert := self.take(_INERT):
                parts.append(inert[0])
            elif character in "$`":
                parts.append(self.expansion())
            elif character == "\\":
                pair = self.text[self.at : self.at + 2]
                parts.append(pair[1:].strip("\n") if pair[1:] in f"$`\\\n{closer}" else pair)
                self.at += 2
            else:
                self.at += 1
                opened += (character + closer == "()") - (character == closer)
                if not opened:
                    break
                parts.append(character)
        if closer and opened:
            raise _Unreadable
        self.depth -= 1
        return "".join(parts)

    def expansion(self) -> str:
        start = self.at
        self.expansions += 1
        if name := self.take(_NAME):
            return self.values.get(name[1] or name[2], name[0])
        if self.skip("$(("):
            self.enclosed(")", opened=2)
        elif self.skip("$(") or self.skip("<(") or self.skip(">("):
            self.subshell()
        elif self.skip("${"):
            self.enclosed("}")
        elif quoted := self.take(_BACKTICKS):
            self.within(re.sub(r"\\([`\\$])", r"\1", quoted[1]))
        elif self.skip("$"):
            self.expansions -= 1
        else:
            raise _Unreadable
        return self.text[start : self.at]
