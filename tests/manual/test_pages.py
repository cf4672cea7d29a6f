"""Everything the manual cites exists, and it covers every command and setting."""

import argparse
import re
import runpy
import shlex
import sys

import pytest
import typer

from carelens_cli.main import app
from carelens_services.platform.settings import Settings
from tests.support.manual import PAGES, ROOT, ManualPage, get_manual_page

MANUAL_PAGES = [
    manual_page for manual_page in PAGES if manual_page.path.name != "CHANGELOG.md"
]
ALL_TEXT = "\n".join(manual_page.text for manual_page in MANUAL_PAGES)
parametrize_pages = pytest.mark.parametrize("manual_page", MANUAL_PAGES, ids=str)


def collect_commands(command, *names):
    if not hasattr(command, "commands"):
        return {" ".join(names): command}
    return {
        command_name: leaf
        for name, child in command.commands.items()
        for command_name, leaf in collect_commands(child, *names, name).items()
    }


COMMANDS = collect_commands(typer.main.get_command(app), "carelens")
PARAMETERS = [
    parameter for command in COMMANDS.values() for parameter in command.params
]
OPTIONS = {
    name for parameter in PARAMETERS for name in parameter.opts if name.startswith("--")
}
VARIABLES = {parameter.envvar for parameter in PARAMETERS if parameter.envvar} | {
    f"CARELENS_{name.upper()}" for name in Settings.model_fields
}


@pytest.mark.parametrize("manual_page", PAGES, ids=str)
def test_links_and_their_anchors_resolve(manual_page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = manual_page.path.parent / name if name else manual_page.path
        return not target.exists() or (
            anchor and anchor not in ManualPage(target).anchors
        )

    assert [
        link for link in manual_page.links if "://" not in link and is_broken(link)
    ] == []


def test_the_readme_lists_every_page():
    pages = {f"docs/{path.name}" for path in ROOT.glob("docs/*.md")}

    assert pages - set(ManualPage(ROOT / "README.md").links) == set()


def test_every_command_option_and_setting_is_described_and_no_other():
    assert [
        command_name for command_name in COMMANDS if command_name not in ALL_TEXT
    ] == []
    assert OPTIONS - set(re.findall(r"--[a-z-]+", ALL_TEXT)) == set()
    documented_variables = set(re.findall(r"CARELENS_(?!TESTS_)[A-Z_]+", ALL_TEXT))
    assert documented_variables == VARIABLES


@parametrize_pages
def test_commands_are_shown_with_options_that_they_have(manual_page):
    snippets = [example.command for example in manual_page.examples] + manual_page.code
    for line in re.findall(r"(?m)(?:^| )(carelens [a-z].*)", "\n".join(snippets)):
        matches = [
            command_name
            for command_name in COMMANDS
            if f"{line} ".startswith(f"{command_name} ")
        ]
        assert matches, line
        command_options = {
            name for option in COMMANDS[matches[0]].params for name in option.opts
        }
        assert set(re.findall(r" (--[a-z-]+)", line)) <= command_options, line


@parametrize_pages
def test_the_files_names_and_make_targets_that_it_cites_exist(manual_page):
    code_text = "\n".join([*manual_page.scripts, *manual_page.code])
    directories = (
        "benchmarks|cli|harness|infra|migrations|services|src|tests|web|workers"
    )
    paths = re.findall(rf"(?<![\w/.])(?:{directories})/[\w/.-]*", code_text)
    assert [path for path in paths if not (ROOT / path).exists()] == []
    for name, path in re.findall(
        rf"`(\w+)` in `((?:{directories})/\S+)`", manual_page.text
    ):
        assert re.search(rf"\b{name}\b", (ROOT / path).read_text()), (name, path)
    for target in re.findall(r"(?m)^make (\w+)", code_text):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()


def test_compose_is_shown_with_services_that_it_has():
    services = re.findall(r"(?m)^  (\w+):", (ROOT / "docker-compose.yml").read_text())
    cited_services = re.findall(r"docker compose .* (\w+) carelens ", ALL_TEXT)

    assert cited_services
    assert set(cited_services) <= set(services)


@pytest.mark.parametrize("guide", ["coordinator", "clinician", "home-kit"])
def test_a_guide_uses_the_labels_of_the_pages(guide):
    templates = "".join(path.read_text() for path in ROOT.glob("web/**/*.html"))
    labels = re.findall(r"\*\*(.+?)\*\*", " ".join(get_manual_page(guide).text.split()))

    assert labels
    assert [label for label in labels if label not in templates] == []


class ArgumentsParsedError(Exception):
    """Stops a benchmark after argument parsing, since a run takes minutes."""


@pytest.mark.parametrize(
    "line",
    [
        e.command
        for e in get_manual_page("accuracy").examples
        if e.command.startswith("python ")
    ],
)
def test_an_accuracy_script_loads_and_takes_the_arguments_shown(line, monkeypatch):
    def parse_and_stop(parser):
        assert parser.parse_known_args()[1] == []
        raise ArgumentsParsedError

    _, script, *arguments = shlex.split(line)
    if script == "-m":
        script = f"{arguments.pop(0).replace('.', '/')}.py"
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)

    with pytest.raises(ArgumentsParsedError):
        runpy.run_path(str(ROOT / script), run_name="__main__")
