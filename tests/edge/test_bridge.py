"""`carelens bridge` with a real mosquitto and ingest server, each killed in turn.

The test publishes Zigbee2MQTT's messages itself. Home Assistant is a scripted stand-in.
"""

import csv
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace

import pytest
from paho.mqtt import publish
from websockets.sync.server import serve

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens.core.streams import RoomEventKind
from carelens.edge.bridge import runner
from carelens.edge.bridge.home_assistant import HomeAssistantSource
from carelens.edge.bridge.publisher import HubSensor, Publisher
from carelens.edge.bridge.zigbee import ZigbeeNetwork
from carelens.edge.client import DeviceClient
from harness.programs import find_free_port, find_program, wait_until

CARELENS = Path(sys.executable).with_name("carelens")
BROKER_CONFIG = Path(__file__).parents[2] / "infra/mosquitto-carelens.conf"
DEVICES = [
    {
        "friendly_name": name,
        "ieee_address": f"0x{index}",
        "description": description,
        "definition": {"exposes": [{"property": key}]},
    }
    for index, (name, key, description) in enumerate(
        [
            ("küche/decke", "occupancy", ""),
            ("tor", "contact", "Outside door"),
            ("lamp", "state", ""),
        ]
    )
] + [{"friendly_name": "Coordinator", "definition": None}]


class KillableProcess:
    def __init__(self, *command, port=None, **environment):
        self._command, self._port = list(map(str, command)), port
        self._environment = os.environ | environment

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(self._command, env=self._environment)
        if self._port:
            wait_until(
                lambda: (
                    socket.create_connection(("127.0.0.1", self._port)).close() or True
                )
            )

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def home(site):
    resident_id = site.add_resident()
    hub = site.add_device("rooms", resident_id=resident_id)

    def list_events():
        rows = csv.DictReader(site.admin.get(f"/devices/{hub.id}/samples").splitlines())
        return [row["room"] for row in rows]

    def list_sensors():
        sensors = site.admin.get(f"/residents/{resident_id}/sensors")["sensors"]
        return {sensor["name"]: sensor for sensor in sensors}

    return SimpleNamespace(
        key=hub.token, list_events=list_events, list_sensors=list_sensors
    )


def test_no_event_is_lost_when_the_broker_the_bridge_or_the_server_is_killed(
    home, sqlite_url, tmp_path
):
    broker_port, server_port, spool = (
        find_free_port(),
        find_free_port(),
        tmp_path / "spool",
    )
    config = BROKER_CONFIG.read_text().replace("1883", str(broker_port))
    (tmp_path / "broker.conf").write_text(
        f"{config}user root\npersistence_location {tmp_path}/\n"
    )
    start_time, expected = get_utc_now() - timedelta(hours=1), []

    def send_message(topic, payload, **options):
        publish.single(
            f"zigbee2mqtt/{topic}",
            json.dumps(payload),
            hostname="127.0.0.1",
            port=broker_port,
            **options,
        )

    def announce_devices():
        send_message("bridge/devices", DEVICES, retain=True)
        send_message("tor", {"contact": False, "battery": 12}, retain=True)

    def trigger_motion():
        for second, is_occupied in enumerate((False, True, True)):
            seen_at = start_time + timedelta(minutes=len(expected), seconds=second)
            send_message(
                "küche/decke",
                {"occupancy": is_occupied, "last_seen": seen_at.isoformat()},
            )
        expected.append("küche/decke")

    def wait_for_availability(*expected_flags):
        wait_until(
            lambda: (
                tuple(s["available"] for s in home.list_sensors().values())
                == expected_flags
            ),
            60,
        )

    def wait_for_events():
        wait_until(lambda: len(home.list_events()) >= len(expected), 60)
        assert home.list_events() == expected

    broker = KillableProcess(
        find_program("mosquitto", "/usr/sbin/mosquitto"),
        "-c",
        tmp_path / "broker.conf",
        port=broker_port,
    )
    server = KillableProcess(
        *(CARELENS, "run", "ingest", "--host", "127.0.0.1", "--port", server_port),
        port=server_port,
        CARELENS_DATABASE_URL=sqlite_url,
        CARELENS_HOME=str(tmp_path),
    )
    bridge = KillableProcess(
        *(CARELENS, "bridge", "--spool", spool),
        CARELENS_BRIDGE=f"mqtt://127.0.0.1:{broker_port}",
        CARELENS_URL=f"http://127.0.0.1:{server_port}",
        CARELENS_KEY=home.key,
        no_proxy="127.0.0.1",
    )
    with broker, server:
        announce_devices()
        with bridge:
            wait_for_availability(True, True)
            kitchen, door = home.list_sensors().values()
            assert (kitchen["use"], door["kind"], door["battery_percent"]) == (
                "kitchen",
                "exit",
                12,
            )
            trigger_motion()
            wait_for_events()

            bridge.kill()
            trigger_motion()
            trigger_motion()
            bridge.start()
            wait_for_events()

            server.kill()
            trigger_motion()
            wait_until(lambda: list(spool.glob("*.batch")), 60)
            server.start()
            wait_for_events()

            broker.kill()
            wait_for_availability(False, False)
            broker.start()
            announce_devices()
            send_message("tor/availability", {"state": "offline"}, retain=True)
            wait_for_availability(True, False)
            trigger_motion()
            wait_for_events()

            bridge.process.terminate()
            assert bridge.process.wait(60) == 0


def test_odd_messages_are_no_events_and_stop_nothing(tmp_path):
    events = []
    publisher = SimpleNamespace(add_events=events.extend)
    network = ZigbeeNetwork(tmp_path / "state.json")
    for topic, content in [
        (
            "bridge/devices",
            json.dumps([*DEVICES, 7, {"definition": {"exposes": 1}}]).encode(),
        ),
        ("bridge/logging", b'{"occupancy": true}'),
        ("hall/set", b'{"occupancy": true}'),
        ("hall", b"\xff"),
        ("hall", b'{"occupancy": "true", "battery": NaN, "last_seen": []}'),
        ("tor/availability", b"offline"),
        ("tor", b'{"contact": false, "last_seen": 1767600000250}'),
    ]:
        network.handle_message(topic, content, False, publisher)
    ZigbeeNetwork(tmp_path / "state.json").handle_message(
        "tor", b'{"contact": false}', False, publisher
    )

    assert events == [("tor", "contact", 1767600000_250000)]
    assert [sensor.available for sensor in network.list_sensors()] == [True, False]


@pytest.mark.parametrize(
    ("is_available", "expected"), [(True, [True, False]), (False, [True])]
)
def test_a_heartbeat_needs_an_available_motion_sensor(tmp_path, is_available, expected):
    client = DeviceClient("http://127.0.0.1", "key", tmp_path)

    Publisher(client).publish_sensors(
        [
            HubSensor("hall", RoomEventKind.MOTION, available=is_available),
            HubSensor("door", RoomEventKind.CONTACT),
        ]
    )

    batches = map(client.spool.read, client.spool.list_pending())
    assert [batch.is_sensor_report for batch in batches] == expected


@contextmanager
def serve_home_assistant(history):
    """Answer with `history`: the (state, time) rows of one motion sensor."""
    entity_id = "binary_sensor.melder_7"
    state = {
        "entity_id": entity_id,
        "state": "off",
        "last_updated": get_utc_now().isoformat(),
    }
    results = {
        "get_states": [
            state | {"attributes": {"device_class": "motion"}},
            {
                "entity_id": "sensor.b",
                "state": "9",
                "attributes": {"device_class": "battery"},
            },
        ],
        "get_config": {"state": "RUNNING"},
        "config/area_registry/list": [{"area_id": "a", "name": "Bad"}],
        "config/device_registry/list": [{"id": "d", "area_id": "a"}],
        "config/entity_registry/list": [
            {"entity_id": id, "device_id": "d"} for id in (entity_id, "sensor.b")
        ],
        "history/history_during_period": {
            entity_id: [{"s": s, "lu": time.timestamp()} for s, time in history]
        },
    }

    def handle_connection(websocket):
        websocket.send(json.dumps({"type": "auth_required"}))
        is_valid = json.loads(websocket.recv())["access_token"] == "token"
        websocket.send(json.dumps({"type": "auth_ok" if is_valid else "auth_invalid"}))
        for command in map(json.loads, websocket):
            result = results.get(command["type"], [])
            websocket.send(
                json.dumps({"id": command["id"], "success": True, "result": result})
            )

    with serve(handle_connection, "127.0.0.1", 0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


def test_home_assistant_s_history_areas_and_batteries_arrive(home, site, tmp_path):
    states = ["off", "unavailable", "on", "unknown", "on", "off", "on"]
    start_time = get_utc_now() - timedelta(hours=1)
    history = [
        (state, start_time + timedelta(minutes=n)) for n, state in enumerate(states)
    ]
    client, stop_event = DeviceClient(site.url, home.key, tmp_path / "spool"), Event()

    with serve_home_assistant(history) as url, ThreadPoolExecutor() as executor:
        with pytest.raises(InputError, match="--token"):
            runner.run_bridge(
                HomeAssistantSource(url, "wrong", 1, tmp_path / "state.json"),
                client,
                Event(),
            )
        source = HomeAssistantSource(url, "token", 1, tmp_path / "state.json")
        future = executor.submit(runner.run_bridge, source, client, stop_event)
        try:
            wait_until(lambda: home.list_sensors()["melder 7"]["source"] == "hub", 60)
        finally:
            stop_event.set()
        future.result()

    sensor = home.list_sensors()["melder 7"]
    assert (sensor["kind"], sensor["use"], sensor["battery_percent"]) == (
        "motion",
        "bathroom",
        9,
    )
    assert home.list_events() == ["melder_7"] * 2


@pytest.mark.parametrize(
    ("source", "field"),
    [
        ("localhost", "source"),
        ("mqtt://h:x", "source"),
        ("http://127.0.0.1", "--token"),
    ],
)
def test_a_wrong_source_is_refused(run_cli, tmp_path, source, field):
    result = run_cli(
        "bridge", source, "--url", "http://127.0.0.1", "--key", "k", "--spool", tmp_path
    )

    assert (result.status, field in result.stderr) == (2, True)
