"""The C programs that run Tenon's workloads; see harness.h."""

import contextlib
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any


class ProgramError(Exception):
    pass


class Program:
    """A running program with an open device, which `device` describes."""

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        if not path.is_file():
            raise ProgramError(f"{path} is missing: build Tenon with CMake, and name the folder with --build")
        self._path = path
        self._process = subprocess.Popen(
            [path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={**os.environ, **environment}
        )
        self.device = self._receive()

    def _receive(self) -> dict[str, Any]:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise ProgramError(f"{self._path} ended with status {self._process.wait()}")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise ProgramError(reply["error"])
        return reply

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Mapping[str, object]) -> dict[str, Any]:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._receive()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()
