"""The default task catalogue, and the minimum enrolment data for a task."""

from dataclasses import dataclass

OTHER = "other"

# Minimum data per task, summed over all people, for calibrating its verdicts. A bout of
# two minutes or more counts as two, because each half can be held out.
MIN_BOUTS = 2
MIN_SECONDS = 60


def has_enough_data(bout_count: int, seconds: float) -> bool:
    return round(seconds) >= MIN_SECONDS * (1 if bout_count >= MIN_BOUTS else MIN_BOUTS)


@dataclass(frozen=True)
class TaskDefinition:
    key: str
    name: str
    technique: str


DEFAULT_TASKS = (
    TaskDefinition(
        "sweeping",
        "Sweeping the floor",
        "Hold the broom with both hands and sweep in steady strokes from your "
        "stronger side to the other, stepping forward as you go.",
    ),
    TaskDefinition(
        "thumping_legs",
        "Thumping legs",
        "With loose fists, tap along the thigh and calf, one hand after the other, "
        "in a gentle, even rhythm. Keep away from joints and sore or swollen places.",
    ),
    TaskDefinition(
        "feeding",
        "Feeding",
        "Sit at eye level with the bowl in one hand and the spoon in your stronger "
        "hand. Offer a small spoonful, and wait until it is swallowed.",
    ),
    TaskDefinition(
        "slapping_back",
        "Patting the back",
        "Steady the shoulder with one hand. Cup your stronger hand and pat from the "
        "lower ribs upwards in an even rhythm, keeping away from the spine.",
    ),
    TaskDefinition(
        "moving_objects",
        "Moving objects",
        "Bend your knees, lift with both hands, carry the object close to your body "
        "and set it down before you fetch the next.",
    ),
    TaskDefinition(
        "wiping_window",
        "Wiping a window",
        "Face the glass with the cloth in your stronger hand at shoulder height or "
        "above, and wipe up and down in long strokes.",
    ),
    TaskDefinition(
        "wiping_desk",
        "Wiping a desk",
        "Lean slightly forward, press the cloth flat with your stronger hand and "
        "wipe from side to side, from the far edge towards you.",
    ),
    TaskDefinition(
        "washing_face",
        "Washing the face",
        "Support the head with one hand. With a damp cloth in your stronger hand, "
        "wipe the eyes, forehead, cheeks and chin in small, gentle strokes.",
    ),
    TaskDefinition(
        "washing_clothes",
        "Washing clothes",
        "Hold the garment in the basin with both hands and rub it against itself, "
        "back and forth, in an even rhythm.",
    ),
)
