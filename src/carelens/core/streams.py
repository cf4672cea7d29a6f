"""The four streams and the channels that each may carry."""

from enum import StrEnum


class Stream(StrEnum):
    IMU = "imu"
    MOTION = "motion"
    SKELETON = "skeleton"
    ROOMS = "rooms"


class Placement(StrEnum):
    CHEST = "chest"
    LEFT_WRIST = "left_wrist"
    RIGHT_WRIST = "right_wrist"
    POCKET = "pocket"
    UPPER_ARM = "upper_arm"


# A vest and two watches, which the simulations use.
STANDARD_KIT = (Placement.CHEST, Placement.LEFT_WRIST, Placement.RIGHT_WRIST)


class Handedness(StrEnum):
    RIGHT = "right"
    LEFT = "left"


class RoomEventKind(StrEnum):
    MOTION = "motion"
    EXIT = "exit"
    CONTACT = "contact"
    UNKNOWN = "unknown"  # Stored, and not counted until the sensor has a type.


AXES = ("x", "y", "z")
IMU_SENSORS = ("acc", "gyro", "gravity", "linear")

# The channels of one device. A multi-device recording prefixes each with a placement.
IMU_DEVICE_CHANNELS = tuple(
    f"{sensor}_{axis}" for sensor in IMU_SENSORS for axis in AXES
)
IMU_CHANNELS = tuple(
    f"{placement}_{channel}"
    for placement in Placement
    for channel in IMU_DEVICE_CHANNELS
)

MOTION_CHANNELS = (
    "motion",
    "people",
    *(
        f"{region}{measure}"
        for region in ("", "top_", "left_", "right_")
        for measure in ("speed", "density", "scale")
    ),
    "luma",
    "blank",
)
OBJECT_PREFIX = "object_"

# In the order of the Kinect v2 SDK.
JOINTS = (
    "SpineBase",
    "SpineMid",
    "Neck",
    "Head",
    "ShoulderLeft",
    "ElbowLeft",
    "WristLeft",
    "HandLeft",
    "ShoulderRight",
    "ElbowRight",
    "WristRight",
    "HandRight",
    "HipLeft",
    "KneeLeft",
    "AnkleLeft",
    "FootLeft",
    "HipRight",
    "KneeRight",
    "AnkleRight",
    "FootRight",
    "SpineShoulder",
    "HandTipLeft",
    "ThumbLeft",
    "HandTipRight",
    "ThumbRight",
)
SKELETON_CHANNELS = tuple(f"{joint}_{axis}" for joint in JOINTS for axis in AXES)


# Far above what any sensor measures. `motion` may be in any unit.
_CHANNEL_LIMITS = {
    **{name: 1e5 for name in MOTION_CHANNELS if name != "motion"},
    **dict.fromkeys((*IMU_CHANNELS, *IMU_DEVICE_CHANNELS, *SKELETON_CHANNELS), 1e5),
    "people": 1e3,
}
_DEFAULT_CHANNEL_LIMIT = 1e12


def get_channel_limit(name: str) -> float:
    """Return the largest magnitude that a real value of the channel can have."""
    return _CHANNEL_LIMITS.get(name, _DEFAULT_CHANNEL_LIMIT)
