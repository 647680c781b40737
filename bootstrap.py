"""Set everything up in .venv, with nothing but Python and a clone.

python bootstrap.py demo     simulate a small study with EEG, analyse it, and write a report
python bootstrap.py test     run the tests; further arguments go to pytest
python bootstrap.py setup    only install
python bootstrap.py launch   open the launcher
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = "3.11"  # the one for which PsychoPy and all that it needs have wheels everywhere
UV = "uv==0.14.0"  # finds or fetches that Python, whichever one runs this file

FOR_SESSIONS = (
    "libgl1 libgl1-mesa-dri libglu1-mesa libfontconfig1 fonts-dejavu-core libasound2 libportaudio2 libusb-1.0-0 libxi6 "
    "libxkbcommon0 libegl1 libdbus-1-3 libglib2.0-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 "
    "libxkbcommon-x11-0"
)
FOR_TESTS = "git xvfb xdotool pulseaudio pulseaudio-utils libasound2-plugins"


def program(name: str, venv: Path = VENV) -> str:
    return str(venv / ("Scripts" if os.name == "nt" else "bin") / name)


def run(*command: str | Path) -> None:
    if code := subprocess.call([str(part) for part in command], cwd=ROOT):
        print(f"That failed: {' '.join(map(str, command))}", file=sys.stderr)
        sys.exit(code)


def install_debian_packages(names: str, needed: bool) -> None:
    """Install those that are missing if this user may, and otherwise print the line to run."""
    if not shutil.which("dpkg-query"):
        if names and sys.platform == "linux":
            print(f"Real sessions need this system's equivalents of these Debian packages: {names}")
        return
    listing = subprocess.check_output(["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n"], text=True)
    installed = {line.split()[1] for line in listing.splitlines() if line.startswith("installed ")}
    missing = [name for name in names.split() if not {name, f"{name}t64"} & installed]
    if not missing:
        return
    if "libasound2" in missing and any(name.endswith("t64") for name in installed):  # renamed since Debian 13
        missing[missing.index("libasound2")] = "libasound2t64"
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    install = ["apt-get", "install", "-y", "--no-install-recommends", *missing]
    if not sudo or (shutil.which("sudo") and subprocess.call([*sudo, "true"], stderr=subprocess.DEVNULL) == 0):
        subprocess.call([*sudo, "apt-get", "update", "-qq"])
        if subprocess.call([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *install, "-qq"]) == 0:
            return
    print(f"Some system packages are missing. Install them with:\n\n    sudo {' '.join(install)}\n")
    if needed:
        sys.exit(1)


def install_project(for_tests: bool) -> None:
    stamp = VENV / ("installed-for-tests" if for_tests else "installed")
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    tools = ROOT / ".bootstrap"
    uv = program("uv", tools)
    if not shutil.which(uv):
        if not importlib.util.find_spec("ensurepip"):
            install_debian_packages("python3-venv", needed=True)
        run(sys.executable, "-m", "venv", tools)
        run(program("python", tools), "-m", "pip", "install", "--quiet", UV)
    if not shutil.which(program("python")):
        run(uv, "venv", "--quiet", "--clear", "--seed", "--python", PYTHON, VENV)
    print("Installing. The first time, this takes a few minutes.", flush=True)
    project = ".[dev]" if for_tests else "."
    run(uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", program("python"), "--editable", project)
    stamp.write_text(wanted)


def demo() -> None:
    folder = ROOT / "demo-output"
    shutil.rmtree(folder, ignore_errors=True)
    data, results = folder / "simulated-study", folder / "results"
    tasks = [f"--protocol={name}.yaml" for name in ("looming", "one-ball", "two-ball")]

    def simulate(number: int) -> None:
        short = ["--max-trials=112"] * (number == 1)  # the one with a recording
        run(
            program("run-session"),
            *tasks,
            *short,
            "--simulate",
            f"--participant=0{number}",
            f"--seed={number}",
            "--out",
            data,
        )

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(simulate, range(1, 5)))
        analyze = program("analyze-sessions")
        run(analyze, "simulate-eeg", data, "--participant=01", "--rate-hz=256")
        steps = (["fit", "--workers=1"], ["eeg", "--settings=demo.yaml"])
        list(pool.map(lambda step: run(analyze, *step, data, "--out", results), steps))
    run(analyze, "report", data, "--out", results, "--open")


def main() -> None:
    command, *rest = sys.argv[1:] or [""]
    if command not in ("demo", "test", "setup", "launch"):
        sys.exit(__doc__)
    install_debian_packages(FOR_SESSIONS + f" {FOR_TESTS}" * (command == "test"), needed=command != "demo")
    install_project(for_tests=command == "test")
    if command == "demo":
        demo()
    elif command == "test":
        run(program("python"), "-m", "pytest", *rest)
    elif command == "launch":
        run(program("launch-session"))
    else:
        print(f"Ready. The commands are in {Path(program('python')).parent}")


if __name__ == "__main__":
    main()
