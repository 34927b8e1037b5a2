import os
import site
import subprocess
import sys
import venv
from pathlib import Path


class Environment:
    """A new virtual environment that borrows the libraries, but not the checkout."""

    # pip reads the first of these backwards: 0 turns isolation off.
    PIP = {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_INDEX": "1"}

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        venv.create(folder / "venv", symlinks=True)
        (own,) = (folder / "venv").glob("lib/python*/site-packages")
        (libraries := folder / "borrowed" / "site-packages").mkdir(parents=True)
        for library in Path(site.getsitepackages()[0]).iterdir():
            if "cabinbench" not in library.name:
                (libraries / library.name).symlink_to(library)
        (own / "borrowed.pth").write_text(str(libraries))
        (self.bin / "pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        (self.bin / "pip").chmod(0o755)

    def run(self, program, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["PATH"] = f"{self.bin}{os.pathsep}{environment['PATH']}"
        environment |= self.PIP
        line = [program, *arguments]
        ran = subprocess.run(line, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def install(self, *sources):
        self.run("python", "-m", "pip", "install", *sources)


class EmptyEnvironment(Environment):
    """A new virtual environment as a user makes it, which downloads every library."""

    PIP = {}

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        venv.create(folder / "venv", symlinks=True, with_pip=True)


class CurrentEnvironment(Environment):
    """The environment that runs the tests."""

    def __init__(self, folder):
        self.folder, self.bin = folder, Path(sys.executable).parent
