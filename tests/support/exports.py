"""Synthetic sensor readings in the export formats of other programs."""

import io
import json
import zipfile

from carelens.core.streams import JOINTS

G = 9.80665
NOON_S = 1_768_388_400  # 14 January 2026 in Berlin

_SENSOR_LOGGER_HEADER = "time,seconds_elapsed,z,y,x\n"
SENSOR_LOGGER = {
    "Accelerometer.csv": f"{_SENSOR_LOGGER_HEADER}{NOON_S}000000000,0,0.5,0,1\n",
    "Gravity.csv": f"{_SENSOR_LOGGER_HEADER}{NOON_S}000000000,0,9.75,0,0\n",
    "Gyroscope.csv": f"{_SENSOR_LOGGER_HEADER}{NOON_S}004001900,0.004,1,2,3\n",
    "Magnetometer.csv": f"{_SENSOR_LOGGER_HEADER}{NOON_S}000000000,0,40,0,0\n",
    "Annotation.csv": "",
}
APPLE_WATCH = {
    "WristMotion.csv": "time,seconds_elapsed,rotationRateX,rotationRateY,rotationRateZ,"
    "gravityX,gravityY,gravityZ,accelerationX,accelerationY,accelerationZ\n"
    f"{NOON_S}000000000,0,1,2,3,0,0,-1,0,0,-0.5\n"
}


def _build_phyphox_header(measure, unit):
    return ",".join(['"Time (s)"', *(f'"{measure} {a} ({unit})"' for a in "xyz")])


PHYPHOX = {
    "Accelerometer.csv": _build_phyphox_header("Acceleration", "m/s^2")
    + "\n0.0E0,1.0E-1,0.0E0,9.75E0\n2.0E0,2.0E-1,0.0E0,9.5E0\n",
    "Gyroscope.csv": _build_phyphox_header("Gyroscope", "rad/s")
    + "\n2.5E-2,-1.25E-1,0.0E0,0.0E0\n",
}

_POLAR_HEADER = "Phone timestamp;sensor timestamp [ns];X [{0}];Y [{0}];Z [{0}]\n"
POLAR = {
    "ACC.txt": _POLAR_HEADER.format("mg")
    + "2026-01-14T12:00:00.000;5000000000;0;0;1000\n"
    "2026-01-14T12:00:00.021;5020000000;5;0;990\n",
    "GYRO.txt": _POLAR_HEADER.format("dps")
    + "2026-01-14T12:00:00.400;5000000000;180.0;0;0\n",
    "MAGN.txt": _POLAR_HEADER.format("G")
    + "2026-01-14T12:00:00.000;5000000000;0.4;0;0\n",
}

_METAWEAR_HEADER = (
    "epoch (ms),time (01:00),elapsed (s),x-axis ({0}),y-axis ({0}),z-axis ({0})"
)
METAWEAR = {
    "W_Accelerometer_1.csv": _METAWEAR_HEADER.format("g")
    + f"\n{NOON_S}000,2026-01-14T12:00:00.000,0.000,0.000,1.000,0.000\n",
    "W_Gyroscope_1.csv": _METAWEAR_HEADER.format("deg/s")
    + f"\n{NOON_S}040,2026-01-14T12:00:00.040,0.000,0.000,0.000,-90.000\n",
}

STUDY = "h_acc_x,t1_gyscp_y,t2_linr_acc_z,label\n1,2,3,S1\n4,5,6,S9\n"

# Each joint's position and tracking state. ThumbRight is not tracked.
_POSE = [
    (f"0.25,{index / 8},2.5", 0 if joint == "ThumbRight" else 2)
    for index, joint in enumerate(JOINTS)
]


def build_kinect_wide_csv(step, has_states):
    row = "".join(
        f"{xyz},{state}," if has_states else f"{xyz}," for xyz, state in _POSE
    )
    timestamps = [f"{(900 + frame) * step}," if step else "" for frame in range(3)]
    return "\n" * 60 + "".join(f"{timestamp}{row}\n" for timestamp in timestamps)


KINECT_LONG = "Timestamp1,Timestamp3,JointName,TrackingStatus,X,Y,Z\n" + "".join(
    f"{frame},{5000 + 33 * frame},{joint},{'' if state else 'Not'}Tracked,{xyz}\n"
    for frame in range(3)
    for joint, (xyz, state) in zip(JOINTS, _POSE, strict=True)
)

_AZURE_POSE = {
    "PELVIS": "2;100.0;100.0;2000.0",
    "CLAVICLE_LEFT": "2;130.0;-400.0;2000.0",
    "CLAVICLE_RIGHT": "1;70.0;-400.0;2000.0",
    "HANDTIP_LEFT": "0;400.0;0.0;2000.0",
}
AZURE = "\n".join(
    [
        "timestamp;body_idx;"
        + ";".join(f"{joint} ({part})" for joint in _AZURE_POSE for part in "cxyz"),
        *(
            f"{timestamp};{body};{';'.join(_AZURE_POSE.values())}"
            for timestamp, body in [(333555, 1), (333555, 2), (533555, 1)]
        ),
    ]
)

CASAS = """\
2026-01-14 01:03:39.14 LoungeChair LivingRoom ON Watch_TV
2026-01-14 01:03:41 LoungeChair LivingRoom OFF Watch_TV
2026-01-14 01:04:00.5 Kitchen KitchenLight ON Other_Activity
2026-01-14 01:05:00.5 OutsideDoor FrontDoor OPEN Leave_Home
2026-01-14 01:05:09.5 OutsideDoor FrontDoor CLOSE Leave_Home
2026-01-14\t01:06:00.5\tM007\tON\tSleeping begin
2026-01-14 01:06:30.5 T002 21.5
2026-01-14,01:07:00.5,D002,OPEN
"""

HOME_ASSISTANT = """\
entity_id,state,last_changed
binary_sensor.hall_motion,off,2026-01-14T00:00:00.000Z
binary_sensor.hall_motion,on,2026-01-14T11:00:00.000Z
binary_sensor.hall_motion,unknown,2026-01-14T11:30:00.000Z
"""

SENSOR_LOGGER_PUSH = json.dumps(
    {
        "messageId": 0,
        "payload": [
            {"name": name, "time": NOON_S * 10**9, "values": {"x": 0, "y": 0, "z": z}}
            for name, z in [("accelerometer", 0.5), ("gravity", 9.75)]
        ],
    }
)

ALL_FILES = [
    *(SENSOR_LOGGER | APPLE_WATCH | POLAR | METAWEAR).items(),
    *PHYPHOX.items(),
    *(
        ("", text)
        for text in (STUDY, build_kinect_wide_csv(33, True), KINECT_LONG, AZURE, CASAS)
    ),
]


def build_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()
