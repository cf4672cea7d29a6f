"""Other programs' export files through the commands, ingest and upload."""

import pytest

from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.formats.recordings import read_recording
from tests.support import exports
from tests.support.exports import NOON_S, G, build_zip


@pytest.fixture
def save_file(tmp_path):
    def write_content(name, content):
        if isinstance(content, str):
            (tmp_path / name).write_text(content)
            return tmp_path / name
        (tmp_path / name).mkdir()
        for child_name, text in content.items():
            write_content(f"{name}/{child_name}", text)
        return tmp_path / name

    return write_content


def test_convert_names_the_site_and_says_when_it_chose_the_chest(run_cli, save_file):
    directory = save_file("lift", exports.METAWEAR)

    default_result = run_cli("convert", directory)
    explicit_result = run_cli("convert", directory, "--placement", "left_wrist")

    assert float(default_result.rows[0]["time"]) == NOON_S
    assert float(default_result.rows[0]["chest_acc_y"]) == pytest.approx(G)
    assert "worn on the chest" in default_result.stderr
    assert (explicit_result.stdout, explicit_result.stderr) == (
        default_result.stdout.replace("chest", "left_wrist"),
        "",
    )


@pytest.mark.parametrize("options", [(), ("--timezone", "Asia/Tokyo")])
@pytest.mark.parametrize("text", [exports.CASAS, exports.AZURE], ids=["casas", "azure"])
def test_a_converted_file_converts_to_itself(run_cli, save_file, text, options):
    first_result = run_cli("convert", save_file("theirs.txt", text), *options)
    second_result = run_cli(
        "convert", save_file("ours.csv", first_result.stdout), *options
    )

    assert len(first_result.rows) in (3, 4)
    assert second_result.stdout == first_result.stdout


def test_inspect_says_what_a_file_is_and_what_is_wrong_with_it(run_cli, save_file):
    times = [0, 0.2, 0.1, 0.3, 60.3]
    rows = "".join(f"{time},0,{time / 999},1\n" for time in times)
    text = f"time,chest_acc_x,chest_acc_y,chest_acc_z\n{rows}"

    assert run_cli("inspect", save_file("vest.csv", text)).stdout.splitlines() == [
        "format:   Carelens CSV",
        "stream:   imu",
        "rows:     5",
        "clock:    seconds from the start; sending it needs --start",
        "span:     0 to 60.3 (60.3 s)",
        "gaps:     1 over 5 s; the longest is 60 s, 0.3 s in",
        "channels: chest_acc_x, chest_acc_y, chest_acc_z in m/s², at 10 Hz",
        "suspect:  rows out of time order: 1",
        "suspect:  these never change: chest_acc_x, chest_acc_z",
        "suspect:  the vest's acceleration is in g, where m/s² is due",
    ]


def test_an_engine_gets_an_export_at_the_site_in_its_name_and_never_guesses(
    save_file, caplog
):
    recording = read_recording(
        save_file("Ann - Left Wrist", exports.METAWEAR), Stream.IMU
    )

    assert "left_wrist_acc_x" in recording.samples.numbers
    assert "worn on the left_wrist" in caplog.text
    with pytest.raises(InputError, match="where it was worn; give --placement"):
        read_recording(save_file("Manchester", exports.METAWEAR), Stream.IMU)


def test_a_directory_sent_and_its_zip_posted_are_stored_once(run_cli, site, save_file):
    vest = site.add_device("imu", caregiver_id=site.caregiver.id, placement="chest")
    directory, start = save_file("walk", exports.PHYPHOX), "2026-01-14T11:00Z"
    server_args = [
        "--url",
        site.url,
        "--key",
        vest.token,
        "--spool",
        directory / "spool",
    ]

    assert "--start" in run_cli("send", directory, *server_args).stderr
    assert (
        run_cli("send", directory, *server_args, "--start", start).rows[0]["accepted"]
        == "3"
    )
    assert (
        "?start=" in vest.send_samples(build_zip(exports.PHYPHOX), status=422)["detail"]
    )
    assert vest.send_samples(build_zip(exports.PHYPHOX), start=start)["accepted"] == 3
    lines = site.admin.get(f"/devices/{vest.id}/samples").splitlines()
    assert [float(line.split(",")[0]) - NOON_S for line in lines[1:]] == pytest.approx(
        [0, 0.025, 2], abs=1e-6
    )
    gravity = exports.SENSOR_LOGGER["Gravity.csv"]
    assert vest.send_samples(gravity, filename="Gravity.csv")["accepted"] == 1


def test_a_kinect_dump_is_uploaded_as_it_is(site):
    details = {"start": "2026-01-14T11:00", "task": "walk", "frame_rate": 15}
    content = build_zip({"walk.csv": exports.build_kinect_wide_csv(None, True)})

    site.clinician.post("/assessments/upload", content=content, params=details)

    [device] = site.admin.get("/devices")
    last_line = site.admin.get(f"/devices/{device['id']}/samples").splitlines()[-1]
    assert last_line.startswith(f"{NOON_S}.133333,0.25,0.0,2.5,")
