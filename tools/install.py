"""Build .venv, with the versions of requirements.lock. `make` calls this; on Windows, you do."""

import os
import platform
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OLDEST, TOO_NEW = (3, 11, 2), (3, 15)
BIN = Path(".venv", "Scripts" if os.name == "nt" else "bin")


def run(*command: object) -> None:
    if subprocess.run([str(part) for part in command], cwd=ROOT).returncode:
        sys.exit("The course is not installed: see the message above.")


def main() -> None:
    if not OLDEST <= sys.version_info[:3] < TOO_NEW:
        example = "py -3.13 tools/install.py" if os.name == "nt" else "make lab PYTHON=python3.13"
        found = platform.python_version()
        sys.exit(f"The course needs Python 3.11.2 to 3.14, not {found}. Choose one: {example}")
    extras = "thesis,finetuning,trainer,lab"
    if (ROOT / "tests").is_dir():  # the students' edition has none
        extras += ",site,dev"
    run(sys.executable, "-m", "venv", ".venv")
    pip = ROOT / BIN / "python", "-m", "pip"
    run(*pip, "install", "--constraint", "requirements.lock", "--editable", f".[{extras}]")
    (ROOT / ".venv/ready").touch()
    print(f"The course is installed. To open it: {BIN / 'jupyter'} lab")


if __name__ == "__main__":
    main()
