"""Sets up .venv, then runs the demo or the tests. Needs only Python 3.11 or newer."""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PIP = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile"]
CPU_TORCH = "torch==2.13.0+cpu"
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
WINDOW_PACKAGES = """
    xvfb xauth libgl1 libglx-mesa0 libgl1-mesa-dri libegl1 libglib2.0-0 libfontconfig1
    libdbus-1-3 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1
    libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-xinerama0 fonts-dejavu-core
""".split()  # noqa: SIM905


def succeeds(*command) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def install_window_packages() -> None:
    """What Qt and a virtual display need on Debian and Ubuntu."""
    if shutil.which("apt-get") and not succeeds("dpkg", "--status", *WINDOW_PACKAGES):
        apt = ["sudo"] * (os.geteuid() != 0) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        print("Installing the system libraries that a window needs.", flush=True)
        subprocess.run([*apt, "update", "-qq"], check=True)
        subprocess.run([*apt, "install", "-qq", "-y", *WINDOW_PACKAGES], check=True)


def install(extra: str) -> None:
    print("Setting up .venv; the first time takes a few minutes.", flush=True)
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    # On Linux, plain `torch` brings gigabytes of CUDA libraries.
    if sys.platform == "linux" and not shutil.which("nvidia-smi"):
        wheel = [*PIP, "--no-deps", CPU_TORCH]
        if not succeeds(*wheel):  # The machine's own package sources may have it.
            subprocess.run([*wheel, "--index-url", CPU_TORCH_INDEX], check=True)
    subprocess.run([*PIP, "--editable", f"{ROOT}[{extra}]"], check=True)


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("task", choices=["demo", "test"])
    options.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on")
    args = options.parse_args()
    linux = sys.platform == "linux"
    if linux and (args.task == "test" or os.environ.get("DISPLAY")):
        install_window_packages()
    if args.task == "demo":
        install("demo")
        return subprocess.call([PYTHON, "-m", "napari_texdip.demo", *args.arguments])
    install("dev")
    display = ["xvfb-run", "--auto-servernum"] * (linux and bool(shutil.which("xvfb-run")))
    pytest = [PYTHON, "-m", "pytest", "-q", "-n", "2", "--dist", "worksteal", *args.arguments]
    return subprocess.call(
        [*display, *pytest], cwd=ROOT, env={"OMP_NUM_THREADS": "1", **os.environ}
    )


if __name__ == "__main__":
    sys.exit(main())
