"""The manual's examples, taken from its pages and run with one `carelens up`."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from carelens.core.samples import concatenate_samples
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.samples_csv import encode_samples_csv
from carelens_cli import camera_runner, send_runner
from harness.agency import ApiClient, DeviceApiClient
from harness.camera import HAND_PATCH, detect_fixed_person, write_simulated_video
from harness.motion import VERY_WEAK_EFFECTS, set_health_label, simulate_motion_log
from harness.programs import find_free_port, find_program, run_process, wait_until
from harness.traffic import create_device, get_clean_environment
from tests.engines.activity.simulated_data import (
    select_channels,
    simulate_caregiver,
    simulate_enrolment,
)
from tests.support.browser import open_page_factory
from tests.support.exports import PHYPHOX, build_zip
from tests.support.home import simulate_room_log
from tests.support.manual import get_manual_page


class GuideRunner:
    """Runs the shell blocks of the getting-started guide in order."""

    def __init__(self, directory):
        self.directory, port = directory, find_free_port()
        self.url, self.server = f"http://127.0.0.1:{port}", ExitStack()
        # Use the installation that runs this test, and listen on loopback only.
        self._replacements = {
            "make install\n": "",
            ". .venv/bin/activate\n": "",
            "carelens up": f"exec carelens up --port {port}",
            ":8000": f":{port}",
            "0.0.0.0": "127.0.0.1",
            "192.168.1.20": "localhost",
        }
        self.blocks = get_manual_page("getting-started").scripts
        self.environment = get_clean_environment() | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CARELENS_HOME": str(directory / "home"),
            "XDG_STATE_HOME": str(directory / "state"),
            "no_proxy": "127.0.0.1,localhost",
        }

    def run_next_block(self, key="KEY"):
        command = self._pop_command(key)
        return subprocess.check_output(
            command, env=self.environment, cwd=self.directory
        )

    def restart_server(self):
        self.server.close()
        self.server.enter_context(
            run_process(self._pop_command(), env=self.environment)
        )
        wait_until(lambda: httpx.get(f"{self.url}/healthz", trust_env=False).is_success)

    def _pop_command(self, key="KEY"):
        script = self.blocks.pop(0).replace("=KEY", f"={key}")
        for original, replacement in self._replacements.items():
            script = script.replace(original, replacement)
        return ["bash", "-ec", script]


def check_label(text):
    """Assert that the guide has the UI label `text` in bold, and return `text`."""
    assert f"**{text}**" in get_manual_page("getting-started").text
    return text


def click_button(browser_page, name):
    with browser_page.expect_navigation():
        browser_page.get_by_role("button", name=name, exact=True).click()


def add_device(browser_page, summary_text, assignee):
    browser_page.get_by_role("link", name=check_label("Devices"), exact=True).click()
    browser_page.get_by_text(check_label(summary_text)).click()
    form = browser_page.locator("details[open]")
    form.get_by_role("textbox", name="Name").fill("New")
    form.get_by_role("combobox").first.select_option(label=assignee)
    form.get_by_role("button", name=check_label("Add device")).click()
    expect(form.get_by_text("Copy the key now")).to_be_visible()
    return form.locator("[data-field=key]").first.inner_text()


@pytest.fixture(scope="module")
def guide_runner(tmp_path_factory, chromium):
    """A GuideRunner that has completed the guide, with its server still running."""
    runner = GuideRunner(tmp_path_factory.mktemp("newcomer"))
    with (
        runner.server,
        open_page_factory(chromium, runner.url) as create_page,
        httpx.Client(base_url=runner.url, trust_env=False, timeout=60) as http,
    ):
        runner.restart_server()
        output, browser_page = json.loads(runner.run_next_block()), create_page()
        runner.admin = ApiClient(http, output["token"])
        browser_page.goto(output["password_link"])
        browser_page.get_by_label("Password").first.fill("a long enough password")
        click_button(browser_page, "Save and sign in")

        browser_page.get_by_role(
            "link", name=check_label("Add a resident")
        ).first.click()
        browser_page.get_by_label("Name").fill("Ada")
        click_button(browser_page, check_label("Add resident"))
        home_tab = browser_page.get_by_role(
            "link", name=check_label("Home")
        ).first.get_attribute("href")
        runner.run_next_block(add_device(browser_page, "Add a room sensor hub", "Ada"))
        expect(browser_page.get_by_text(check_label("Receiving"))).to_be_visible()
        movement_text = check_label("Last movement in the kitchen")
        wait_until(lambda: movement_text in runner.admin.get_page(home_tab))

        runner.restart_server()
        browser_page.get_by_role("link", name=check_label("Caregivers")).click()
        browser_page.get_by_label("Name").fill("Cara")
        click_button(browser_page, check_label("Add caregiver"))
        runner.watch_key = add_device(browser_page, "Add a wearable", "Cara")
        DeviceApiClient(http, "imu", None, runner.watch_key).send_samples(
            {"payload": []}
        )
        expect(browser_page.get_by_text(check_label("Receiving"))).to_be_visible()
        yield runner


def test_the_getting_started_guide_works_from_first_line_to_last(guide_runner):
    devices = guide_runner.admin.get("/devices")

    assert guide_runner.blocks == []
    assert {
        device_json["stream"]
        for device_json in devices
        if device_json["last_contact_at"]
    } >= {
        "imu",
        "rooms",
    }


def save_samples(name, samples):
    Path(name).write_bytes(encode_samples_csv(samples))


def save_imu_files():
    def select_wrist_channels(samples):
        return replace(
            samples, numbers=select_channels(samples, "right_wrist_acc").numbers
        )

    for person_seed, name in enumerate(["ann", "bea", "cai", "dee"]):
        save_samples(
            f"{name}.csv",
            select_wrist_channels(
                simulate_enrolment(person_seed, ("feeding", "sweeping"))
            ),
        )
    save_samples("visit.csv", select_wrist_channels(simulate_caregiver()))
    Path("phyphox.zip").write_bytes(build_zip(PHYPHOX))


def save_home_logs():
    seated_options = {"regions": ()}
    weak_log = simulate_motion_log(
        range(19, 24), dict.fromkeys(range(24), VERY_WEAK_EFFECTS), **seated_options
    )
    normal_log = set_health_label(
        simulate_motion_log(range(14, 19), **seated_options), "normal"
    )
    days = [
        simulate_motion_log(range(14), **seated_options),
        normal_log,
        set_health_label(weak_log, "weak"),
    ]
    save_samples("marked.csv", concatenate_samples(days))
    save_samples("camera.csv", simulate_motion_log([0]))
    save_samples("rooms.csv", simulate_room_log(range(3)))
    write_simulated_video("lounge.avi", HAND_PATCH)


def save_assessments():
    rows = ["file,subject,task,label,visit"]
    for index in range(12):
        subject, visit = divmod(index, 2)
        is_ill = visit and subject < 3
        recording = simulate_recording(
            MobilityTask.WALK, frailty=0.1 + 0.6 * is_ill, seed=index
        )
        save_samples(f"{index}.csv", recording.samples)
        rows.append(f"{index}.csv,s{subject},walk,{int(is_ill)},{visit}")
    Path("index.csv").write_text("\n".join(rows))
    save_samples(
        "tug.csv", simulate_recording(MobilityTask.TUG, frailty=0, seed=0).samples
    )
    Path("recordings").mkdir()


@pytest.fixture
def run_example(guide_runner, run_cli, tmp_path, monkeypatch):
    """A function that runs an example with $URL, $TOKEN and other variables set."""
    admin = guide_runner.admin
    resident = admin.get("/residents")[0]["id"]
    camera = create_device(admin, "motion", resident_id=resident)
    variables = guide_runner.environment | {
        "URL": guide_runner.url,
        "TOKEN": admin.token,
        "RESIDENT": resident,
        "CAMERA": camera.id,
        "CAMERA_KEY": camera.token,
        "WATCH_KEY": guide_runner.watch_key,
        "KINECT_KEY": create_device(admin, "skeleton").token,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)

    def run_in_process(command):
        """Run `command` in-process, so that each engine is imported only once."""
        command, _, output_path = os.path.expandvars(command).partition(" > ")
        if re.match("carelens activity (train|evaluate)", command):
            command += " --search-seconds 0"
        result = run_cli(*shlex.split(command)[1:])
        assert result.status == (130 if "--watch" in command else 0), result
        if output_path:
            Path(output_path).write_text(result.stdout)
        return result.stdout

    def run_and_check(example):
        if example.command.startswith("carelens "):
            output = run_in_process(example.command)
        else:
            command = example.command.replace("curl ", "curl --fail-with-body ")
            output = subprocess.check_output(["bash", "-ec", command], text=True)
        if example.first_output_line:
            assert output.splitlines()[0] == example.first_output_line, example.command

    return run_and_check


def raise_keyboard_interrupt(_seconds):
    raise KeyboardInterrupt


def test_the_commands_run_and_print_the_columns_shown(
    run_example, guide_runner, monkeypatch
):
    monkeypatch.setattr(camera_runner, "load_detector", lambda _: detect_fixed_person)
    monkeypatch.setattr(
        send_runner, "time", SimpleNamespace(sleep=raise_keyboard_interrupt)
    )
    save_imu_files()
    save_home_logs()
    save_assessments()
    for name, text in get_manual_page("commands").files.items():
        Path(name).write_text(text)

    for example in get_manual_page("commands").examples:
        run_example(example)

    assert [
        assessment["task"] for assessment in guide_runner.admin.get("/assessments")
    ] == ["tug"]


def test_the_api_examples_respond_as_shown(run_example):
    find_program("curl")

    assert get_manual_page("api").examples
    for example in get_manual_page("api").examples:
        run_example(example)


def test_the_maintenance_commands_run(run_example):
    # Compose and TLS need a domain; tests/platform starts their services.
    skipped_prefixes = ("docker ", "git pull", "infra/", "carelens up ")

    for example in get_manual_page("operations").examples:
        if not example.command.startswith(skipped_prefixes):
            run_example(example)

    assert Path("restored/carelens.sqlite").exists()


def test_the_coordinators_files_are_imported(site, time_machine):
    time_machine.move_to(datetime(2027, 3, 1, 6, tzinfo=UTC))

    for name, text in get_manual_page("coordinator").files.items():
        path = f"/imports/{Path(name).stem}/upload"
        site.coordinator.post(path, content=text, params={"apply": True})
    site.run_jobs()

    first_visit = site.coordinator.get("/visits")[0]
    assert first_visit["starts_at"] == "2027-03-01T08:30:00Z"
    assert [task["min_seconds"] for task in first_visit["tasks"]] == [600, 0]


def test_a_webhook_looks_as_shown(alert_scenario, webhook_receiver):
    expected = json.loads(get_manual_page("api").get_block("json"))
    alert_scenario.agency.settings.webhook_networks = "127.0.0.1"
    alert_scenario.admin.post(
        "/webhooks", {"name": "Pager", "url": webhook_receiver.url}
    )

    alert_scenario.report_finding()
    alert_scenario.advance_clock(0)

    actual = json.loads(webhook_receiver.posts[0][1])
    assert (actual.keys(), actual["data"].keys()) == (
        expected.keys(),
        expected["data"].keys(),
    )
    assert (actual["type"], actual["version"]) == (
        expected["type"],
        expected["version"],
    )
