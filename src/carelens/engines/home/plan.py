"""The settings of a home: its sensors, doors and household."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from carelens.engines.home.sensor_names import propose_sensor
from carelens.engines.home.sensors import Sensor


@dataclass(frozen=True)
class HomePlan:
    """What is recorded of a home. Unset values are proposed or learned."""

    sensors: tuple[Sensor, ...] = ()
    doors: frozenset[frozenset[str]] | None = None
    rooms_by_activity: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    is_shared: bool = False
    has_pet: bool = False

    @property
    def lives_alone(self) -> bool:
        return not (self.is_shared or self.has_pet)

    def resolve_sensor(self, name: str, sent_as: str) -> Sensor:
        proposal = propose_sensor(name, sent_as)
        matches = (sensor for sensor in self.sensors if sensor.key == proposal.key)
        return next(matches, proposal)

    def is_in_service(self, sensor: Sensor) -> bool:
        """Return whether events are still expected from an earlier day's `sensor`."""
        matches = (record for record in self.sensors if record.key == sensor.key)
        return next(matches, sensor).is_in_service
