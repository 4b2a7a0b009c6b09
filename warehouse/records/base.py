"""What all records share."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar

RECORDS: list[type["Record"]] = []


@dataclass(frozen=True, kw_only=True)
class Record:
    TABLE: ClassVar[str]
    KEY: ClassVar[tuple[str, ...]]

    # The store sets it to the moment at which the row was stored.
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC), compare=False)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "TABLE" in vars(cls):
            RECORDS.append(cls)
