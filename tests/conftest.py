import os

import pytest
from hypothesis import settings

from harness.programs import MissingProgramError

pytest_plugins = [
    "tests.support.fixtures",
    "tests.support.browser",
    "tests.support.commands",
    "tests.support.messages",
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


def skip_if_program_is_missing():
    """Turn MissingProgramError into a skip, unless CI requires every program."""
    try:
        return (yield)
    except MissingProgramError as error:
        if os.environ.get("CARELENS_TESTS_NEED_ALL"):
            raise
        pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from skip_if_program_is_missing())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from skip_if_program_is_missing())
