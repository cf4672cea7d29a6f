"""Proposes a sensor's kind, room and room type from its name.

A name is weak evidence, so each rule prefers the reading that cannot hide a fall: a
door is an exit only if its name says nothing else.
"""

import re
import unicodedata
from functools import lru_cache

from carelens.core.streams import RoomEventKind
from carelens.engines.home.sensors import RoomUse, Sensor, normalise_name

# German, Dutch, French, Spanish, Italian, Portuguese and Nordic words, without accents.
_SYNONYMS = {
    "motion": "occupancy presence pir movement bewegung bewegungsmelder "
    "bewegungssensor belegung prasenz praesenz beweging bewegingssensor bezetting "
    "aanwezigheid mouvement occupation movimiento ocupacion presencia movimento "
    "occupazione presenza rorelse bevegelse",
    "contact": "opening kontakt offnung ouverture contacto contatto apertura",
    "door": "tur tuer deur porte puerta porta dorr",
    "front door": "frontdoor haustur haustuer eingangstur eingangstuer wohnungstur "
    "wohnungstuer voordeur ytterdorr ytterdor hoveddor",
    "back door": "backdoor hintertur hintertuer achterdeur",
    "entrance": "entree entrada ingresso eingang principal",
    "fridge": "refrigerator kuhlschrank kuehlschrank koelkast frigo nevera kylskap",
    "bathroom": "bad badezimmer badkamer bain bains bano bagno banheiro badrum "
    "toilette toilettes",
    "bedroom": "schlafzimmer slaapkamer chambre dormitorio letto quarto sovrum soverom",
    "kitchen": "kuche kueche keuken cuisine cocina cucina cozinha kok kjokken",
    "outdoor": "garten aussen tuin buiten jardin exterieur giardino jardim tradgard "
    "terrasse terraza balkon balcon",
    "doorbell": "bell ding chime klingel turklingel deurbel sonnette timbre campanello",
    "battery": "batterie batterij bateria batteria",
    "sensor": "detector detected detection open state status ias capteur detecteur "
    "sensore melder de du la d di",
}
_TRANSLATIONS = {
    word: tuple(term.split())
    for term, words in _SYNONYMS.items()
    for word in words.split()
}
_GENERIC_TERMS = {"motion", "contact", "sensor"}
_CONTACT_TERMS = {"door", "contact", "fridge", "cupboard", "drawer"}
_EXIT_TERMS = {
    *("front", "back", "rear", "side", "main", "entrance", "entry", "exit"),
    *("outside", "exterior", "patio", "garden"),
}
_OUTDOOR_TERMS = {
    *("outdoor", "outdoors", "outside", "exterior", "garden", "yard", "backyard"),
    *("lawn", "driveway", "carport", "patio", "porch", "terrace", "balcony", "deck"),
    *("shed", "gate", "street", "mailbox"),
}
_DIAGNOSTIC_TERMS = {"battery", "tamper", "connectivity", "problem", "update"}
_CAMERA_TERMS = {"person", "vehicle", "animal", "package"}
_APPLIANCE_TERMS = {"light", "lamp", "plug", "switch", "temperature", "lock", "button"}
# The first matching pattern applies, so "bedroom en suite" is a bathroom.
_PATTERN_BY_USE = {
    RoomUse.BATHROOM: r"bath|toilet|shower|\bwc\b|\bloo\b|lavatory|washroom|en.?suite",
    RoomUse.BEDROOM: r"\bbed",
    RoomUse.KITCHEN: r"kitchen|fridge|pantry|kettle|oven|microwave",
}


@lru_cache(maxsize=1024)
def propose_sensor(name: str, sent_as: str, area: str = "") -> Sensor:
    """Return the settings that a sensor has until staff confirm or change them.

    `sent_as` is empty for events without a kind. `area` is the hub's room, if any.
    """
    key_kind = RoomEventKind(sent_as or RoomEventKind.MOTION)
    kind = key_kind if sent_as else propose_kind(name) or key_kind
    if kind is RoomEventKind.CONTACT and is_plain_exit_name(name):
        kind = RoomEventKind.EXIT
    is_exit = kind is RoomEventKind.EXIT
    uses = (_find_room_use(area), _find_room_use(name))
    return Sensor(
        normalise_name(name),
        key_kind,
        kind,
        normalise_name(area or (name if is_exit else propose_room(name))),
        RoomUse.OTHER if is_exit else next(filter(None, uses), RoomUse.OTHER),
        outdoor="doorbell" in _list_terms(name)
        or (not is_exit and _is_outdoor(area or name, kind)),
    )


def propose_kind(name: str) -> RoomEventKind | None:
    """Return MOTION or CONTACT if `name` states a type."""
    terms = _list_terms(name)
    if "motion" in terms:
        return RoomEventKind.MOTION
    return RoomEventKind.CONTACT if _CONTACT_TERMS.intersection(terms) else None


def propose_room(name: str) -> str:
    """Drop generic words, and the number of a second sensor as in hall_motion_2."""
    tokens = split_tokens(name)
    is_generic = [_GENERIC_TERMS.issuperset(_translate_token(t)) for t in tokens]
    room_tokens = [
        token
        for index, token in enumerate(tokens)
        if not is_generic[index]
        and tokens[index - 1 : index + 1] != ["ias", "zone"]
        and not (token.isdigit() and index and is_generic[index - 1])
    ]
    has_changed = room_tokens and room_tokens != tokens
    return "_".join(dict.fromkeys(room_tokens)) if has_changed else name


def is_plain_exit_name(name: str) -> bool:
    """Return True for front_door or back_door_contact, not for main_bedroom_door."""
    terms = {term for term in _list_terms(name) if not term.isdigit()}
    qualifiers = terms - {"door", "contact", "sensor", "zone"}
    return "door" in terms and bool(qualifiers) and qualifiers <= _EXIT_TERMS


def is_door_name(name: str) -> bool:
    return "door" in _list_terms(name)


def is_door_attribute(name: str) -> bool:
    """Return True for front_door_lock, which may not be the door's contact."""
    terms = _list_terms(name)
    if "door" not in terms or {"contact", "motion"}.intersection(terms):
        return False
    known_terms = _EXIT_TERMS | _CONTACT_TERMS | _GENERIC_TERMS | {"zone"}
    return any(
        not (term.isdigit() or term in known_terms or _find_room_use(term))
        for term in terms[terms.index("door") :]
    )


def is_diagnostic_name(name: str) -> bool:
    """Return whether `name` is that of a doorbell, its camera or a device's state."""
    terms = set(_list_terms(name))
    is_door_camera = "door" in terms and bool(terms & _CAMERA_TERMS)
    return is_door_camera or bool(terms & {*_DIAGNOSTIC_TERMS, "doorbell"})


def is_appliance_name(name: str) -> bool:
    return not _APPLIANCE_TERMS.isdisjoint(_list_terms(name))


def _is_outdoor(name: str, kind: RoomEventKind) -> bool:
    terms = _list_terms(name)
    # Motion that is named after an outside door is most often a doorbell's camera.
    return ("room" not in terms and not _OUTDOOR_TERMS.isdisjoint(terms)) or (
        kind is RoomEventKind.MOTION and is_plain_exit_name(propose_room(name))
    )


def _find_room_use(name: str) -> RoomUse | None:
    text = " ".join(_list_terms(name))
    matches = (use for use, regex in _PATTERN_BY_USE.items() if re.search(regex, text))
    return next(matches, None)


def _list_terms(name: str) -> list[str]:
    return [term for token in split_tokens(name) for term in _translate_token(token)]


def _translate_token(token: str) -> tuple[str, ...]:
    decomposed = unicodedata.normalize("NFKD", token.replace("ø", "o"))
    folded = decomposed.encode("ascii", "ignore").decode() or token
    return _TRANSLATIONS.get(folded, (folded,))


def split_tokens(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1_\2", name).casefold())
