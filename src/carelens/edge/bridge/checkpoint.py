"""What a bridge must remember across a restart, in a file beside its spool."""

import logging
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

log = logging.getLogger(__name__)


class Checkpoint(BaseModel):
    version: Literal[1] = 1
    # Each sensor's last known state. Only a change to active is an event.
    is_active: dict[str, bool] = {}
    battery_percent: dict[str, float] = {}
    battery_low: dict[str, bool] = {}
    # Home Assistant's history has been spooled up to this time.
    history_until_us: int | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            log.warning("%s is damaged, so the sensors' last states are unknown", path)
            return cls()

    def save(self, path: Path) -> None:
        temporary_path = path.with_suffix(".tmp")
        temporary_path.write_text(self.model_dump_json(), encoding="utf-8")
        temporary_path.replace(path)
