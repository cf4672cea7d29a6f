"""Each format yields the same samples through the CLI, the upload page and the API."""

import csv
import math

import pytest
from playwright.sync_api import expect

from tests.support import exports
from tests.support.exports import NOON_S, G, build_zip

START = "2026-01-14T11:00"  # Equals NOON_S in the agency's zone, London.
EXPECTED_SKELETON_ROW = {"time": NOON_S, "SpineMid_y": 0.125, "SpineMid_z": 2.5}
# For each layout: the stream, the files and the expected values of the first row.
LAYOUTS = {
    "Sensor Logger": ("imu", exports.SENSOR_LOGGER, {"acc_x": 1, "acc_z": 10.25}),
    "Apple Watch": ("imu", exports.APPLE_WATCH, {"acc_z": 1.5 * G, "gyro_x": 1}),
    "push": ("imu", {"push.json": exports.SENSOR_LOGGER_PUSH}, {"acc_z": 10.25}),
    "phyphox": ("imu", exports.PHYPHOX, {"acc_x": 0.1, "acc_z": 9.75}),
    "Polar": (
        "imu",
        exports.POLAR,
        {"time": NOON_S + 3600, "acc_z": G, "gyro_x": math.pi},
    ),
    "MetaWear": ("imu", exports.METAWEAR, {"acc_y": G}),
    "paper": (
        "imu",
        {"study.csv": exports.STUDY},
        {"chest_acc_x": 1, "left_wrist_gyro_y": 2},
    ),
    "CASAS": (
        "rooms",
        {"log.txt": exports.CASAS},
        {"time": NOON_S - 35_780.86, "room": "living_room"},
    ),
    "Home Assistant": (
        "rooms",
        {"history.csv": exports.HOME_ASSISTANT},
        {"room": "hall"},
    ),
    "v2 wide": (
        "skeleton",
        {"a.csv": exports.build_kinect_wide_csv(333_333, True)},
        EXPECTED_SKELETON_ROW,
    ),
    "v2 long": ("skeleton", {"a.csv": exports.KINECT_LONG}, EXPECTED_SKELETON_ROW),
    "Azure": (
        "skeleton",
        {"a.csv": exports.AZURE},
        {"SpineBase_y": -0.1, "SpineBase_z": 2},
    ),
}


def build_upload_content(files):
    return build_zip(files) if len(files) > 1 else next(iter(files.values())).encode()


def parse_csv_rows(csv_text):
    """Return each row's non-empty cells, without the device's placement prefix."""
    return [
        {
            name.removeprefix("right_wrist_"): parse_cell(cell)
            for name, cell in row.items()
            if cell
        }
        for row in csv.DictReader(csv_text.splitlines())
    ]


def parse_cell(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


def fetch_stored_rows(site, device_id):
    return parse_csv_rows(site.admin.get(f"/devices/{device_id}/samples"))


def matches_expected_row(row, expected):
    expected = {"time": NOON_S} | expected
    return {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_convert_send_and_a_post_read_it_alike(layout, run_cli, site, tmp_path):
    stream, files, expected = LAYOUTS[layout]
    path = tmp_path / ("export.zip" if len(files) > 1 else next(iter(files)))
    path.write_bytes(build_upload_content(files))
    wearer_fields = {"caregiver_id": site.caregiver.id, "placement": "right_wrist"}
    post_device, send_device, convert_device = (
        site.add_device(stream, **(wearer_fields if stream == "imu" else {}))
        for _ in range(3)
    )
    server_args = [
        "--url",
        site.url,
        "--key",
        send_device.token,
        "--spool",
        tmp_path / "spool",
    ]

    post_device.send_samples(path.read_bytes(), start=START)
    assert run_cli("send", path, *server_args, "--start", START).status == 0
    csv_text = run_cli("convert", path, "--placement", "right_wrist").stdout
    convert_device.send_samples(csv_text, start=START)

    rows = fetch_stored_rows(site, post_device.id)
    assert matches_expected_row(rows[0], expected), rows[0]
    assert fetch_stored_rows(site, send_device.id) == rows
    assert fetch_stored_rows(site, convert_device.id) == rows


@pytest.mark.parametrize("layout", ["v2 wide", "v2 long", "Azure"])
def test_the_upload_page_reads_a_kinect_dump(layout, site, open_page, tmp_path):
    _, files, expected = LAYOUTS[layout]
    (path := tmp_path / "dump.csv").write_bytes(build_upload_content(files))

    form = open_page(site.clinician, "/assessments").locator("#upload")
    form.evaluate("details => details.open = true")
    form.get_by_label("Kinect file").set_input_files(path)
    form.locator("[name=task]").select_option("walk")
    form.get_by_label("Recorded at").fill(START)
    form.get_by_role("button", name="Upload and measure").click()

    expect(form.page.get_by_role("status")).to_contain_text("Measuring")
    [device] = site.admin.get("/devices")
    assert matches_expected_row(fetch_stored_rows(site, device["id"])[0], expected)
