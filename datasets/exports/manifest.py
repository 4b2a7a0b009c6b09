"""What an export holds, and all that is needed to make it again from its workspace."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from pydantic import ConfigDict, TypeAdapter

from ...environments.sandboxes import Limits
from ..terms import Terms
from .mixes import DataMix, Reached

MANIFEST = "manifest.json"

Reasons = Mapping[str, Mapping[str, int]]  # rows, by table and then by reason


@dataclass(frozen=True, kw_only=True)
class Options:
    """As the command was given them, but a local path in `where` is cut to its last part."""

    where: str | None = None
    efforts: tuple[str, ...] = ()
    checkpoints: tuple[str, ...] = ()
    base: str | None = None
    keep_failed_groups: bool = False
    include_search: bool = False
    max_staleness: int | None = None
    image_prefix: str | None = None  # what the names of images begin with
    mix: str | None = None


@dataclass(frozen=True)
class Runtime:
    """The settings under which tasks run."""

    base_image: str  # {python} in it stands for an environment's version
    limits: Limits


@dataclass(frozen=True)
class Chosen:
    """What `--where` gave. It is kept, since a query may read a file or draw at random."""

    prompts: tuple[str, ...]  # each is TASK, TASK/OVERLAY or TASK/OVERLAY/EFFORT
    rollouts: tuple[str, ...] | None = None  # None: all those of the prompts


@dataclass(frozen=True, kw_only=True)
class Manifest:
    __pydantic_config__ = ConfigDict(allow_inf_nan=False)

    format: str
    taskmill: str  # the version that wrote it
    libraries: Mapping[str, str] = field(default_factory=dict)  # whose versions shape its bytes
    moment: datetime  # it shows the store as it was then
    rollouts_until: datetime | None = None  # the gate has not seen those stored after this
    options: Options = Options()
    mix: DataMix | None = None
    terms: Terms
    runtime: Runtime
    rows: Mapping[str, int] = field(default_factory=dict)  # by table
    left_out: Reasons = field(default_factory=dict)
    marked: Reasons = field(default_factory=dict)
    reached: tuple[Reached, ...] = ()  # what became of the mix, in each table
    # Tasks and overlays that were barred after `moment`, and so left out when it was made again.
    withdrawn: Mapping[str, str] = field(default_factory=dict)
    chosen: Chosen | None = None
    verifiers: Mapping[str, int]  # the version of each task that is in it
    sha256: Mapping[str, str] = field(default_factory=dict)  # of each other file

    def to_json(self) -> bytes:
        return _adapter().dump_json(self, indent=2) + b"\n"

    @staticmethod
    def from_json(text: str) -> "Manifest":
        """Raises pydantic's ValidationError."""
        return _adapter().validate_json(text)


@cache
def _adapter() -> TypeAdapter[Manifest]:
    return TypeAdapter(Manifest)
