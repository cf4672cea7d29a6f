"""A room sensor and its settings."""

from dataclasses import dataclass, field
from enum import StrEnum

from carelens.core.streams import RoomEventKind

# Several times the sensor count of a large house.
MAX_SENSORS = 100

type SensorKey = tuple[str, RoomEventKind]


class RoomUse(StrEnum):
    """The purpose of a room, limited to the kinds that scoring distinguishes."""

    BATHROOM = "bathroom"
    BEDROOM = "bedroom"
    KITCHEN = "kitchen"
    OTHER = "other"


@dataclass(frozen=True, order=True)
class Sensor:
    """A room sensor. `name` and `sent_as` equal the `room` and `kind` of its events.

    The events of a `removed` sensor still count, but no further ones are expected.
    """

    name: str
    sent_as: RoomEventKind
    kind: RoomEventKind
    room: str
    use: RoomUse
    ignored: bool = False
    outdoor: bool = False
    removed: bool = field(default=False, compare=False)

    @property
    def key(self) -> SensorKey:
        return self.name, self.sent_as

    @property
    def is_counted(self) -> bool:
        """Whether its events are evidence about the resident."""
        return not (self.ignored or self.outdoor or self.kind is RoomEventKind.UNKNOWN)

    @property
    def is_in_service(self) -> bool:
        return self.is_counted and not self.removed

    @property
    def is_motion_sensor(self) -> bool:
        return self.kind is RoomEventKind.MOTION

    @property
    def is_exit(self) -> bool:
        return self.kind is RoomEventKind.EXIT


def normalise_name(name: str) -> str:
    """Normalise case and separators: `Living_Room` becomes `living room`."""
    return " ".join(name.casefold().replace("_", " ").split()) or name
