"""Records a run of pytest. Under xdist the controller begins and ends the file, and workers add."""

import sys
from collections.abc import Generator
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

from thermodynamo.errors import ThermodynamoError
from thermodynamo.recording.blocks import CallOrigin
from thermodynamo.recording.recorder import Recorder, create_recording
from thermodynamo.testing import run_options

# What runs within a test's own phase and yet is set-up or tear-down: unittest's methods, and a
# fixture that the test asks for by `getfixturevalue`.
_FIXTURE_FUNCTIONS = frozenset(
    {"setUp", "tearDown", "asyncSetUp", "asyncTearDown", "doCleanups", "call_fixture_func"}
)
_IS_WHOLE = "thermodynamo_recording_is_whole"


class RecordingPlugin:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._recorder: Recorder | None = None
        self._test: str | None = None
        self._is_calling = False  # Whether a test's own function is running.
        self._workers_are_whole = True

    @pytest.hookimpl(tryfirst=True)  # Before xdist starts its workers.
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        try:
            if not hasattr(session.config, "workerinput"):
                create_recording(self._path)
            recorder = self._recorder = Recorder(self._path)
        except ThermodynamoError as error:
            raise pytest.UsageError(str(error)) from None
        run_options.current.record = lambda db: recorder.follow(db, self._origin)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._test = item.nodeid.removesuffix(item.name) + item.name.partition("[")[0]
        yield
        self._test = None
        if self._recorder:
            self._recorder.flush()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._is_calling = True
        yield
        self._is_calling = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        """A worker that crashed has no output, and took its last test's requests with it."""
        self._workers_are_whole &= getattr(node, "workeroutput", {}).get(_IS_WHOLE, False)

    @pytest.hookimpl(trylast=True)  # After the last fixtures are torn down, and workers have ended.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if recorder := self._recorder:
            output = getattr(session.config, "workeroutput", None)
            recorder.close(end=output is None and self._workers_are_whole)
            if output is not None:
                output[_IS_WHOLE] = recorder.is_whole

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if recorder := self._recorder:
            extent = "" if recorder.is_whole and self._workers_are_whole else "some of "
            terminalreporter.write_line(f"Thermodynamo recorded {extent}the run in {self._path}")

    def _origin(self, database: int) -> CallOrigin:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name not in _FIXTURE_FUNCTIONS:
            frame = frame.f_back
        return CallOrigin(database, self._test, frame is not None or not self._is_calling)
