"""The demo's fictional people and their scenarios."""

from enum import StrEnum, auto

ORGANISATION = "Willow Lane Care (simulated)"
TIMEZONE = "Europe/London"
HISTORY_DAYS = 42


class Scenario(StrEnum):
    NONE = auto()
    GROWING_WEAK = auto()
    RESTLESS_NIGHTS = auto()
    DEAD_SENSOR = auto()
    FALLING_ECOG = auto()
    SKIPPED_TASK = auto()
    FLAT_BATTERY = auto()
    SHORT_VISIT = auto()
    CONTRADICTED_VISIT = auto()


CAREGIVERS = (
    "Amara Okafor",
    "Ben Whitlock",
    "Chen Yu",
    "Dana Petrescu",
    "Elif Kaya",
    "Femi Adeyemi",
)
RESIDENTS = {
    "Agnes Holloway": Scenario.GROWING_WEAK,
    "Bernard Osei": Scenario.SHORT_VISIT,
    "Clara Lindqvist": Scenario.RESTLESS_NIGHTS,
    "Dev Malhotra": Scenario.CONTRADICTED_VISIT,
    "Edith Brannigan": Scenario.SKIPPED_TASK,
    "Frank Delaney": Scenario.FALLING_ECOG,
    "Greta Nowak": Scenario.NONE,
    "Harold Finch": Scenario.DEAD_SENSOR,
    "Ines Carvalho": Scenario.NONE,
    "Joseph Tanaka": Scenario.FLAT_BATTERY,
    "Kathleen Moss": Scenario.NONE,
    "Leon Abara": Scenario.NONE,
}
STAFF = {"coordinator": "Priya Nair", "clinician": "Ruth Ekström"}
