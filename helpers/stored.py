"""Stored results: JSON Lines files that grow as a run goes, and say how they were made."""

import datetime
import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1

Record = dict[str, Any]


def provenance(scale: str, hardware: str, command: str) -> Record:
    """What a run says about itself."""
    today = datetime.date.today().isoformat()
    return {"scale": scale, "hardware": hardware, "command": command, "date": today}


def digest(path: Path) -> str:
    """The SHA-256 of a file, by which a result names the weights that it was made with."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass
class Journal:
    """A header line with the settings, then observations, each run's after a `run` line."""

    path: Path
    settings: Record
    runs: list[Record] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    _unwritten_run: Record | None = None

    @classmethod
    def read(cls, path: Path) -> "Journal":
        """Every whole line of the file. A last line that a kill cut short is left out."""
        try:
            header, *lines = map(json.loads, _whole_lines(path).splitlines())
            version, settings = header["format"], header["settings"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged, or not a stored result: {error}") from error
        if version != FORMAT:
            raise ValueError(f"{path} has format {version}; this version reads {FORMAT}.")
        runs = [line["run"] for line in lines if "run" in line]
        return cls(path, settings, runs, [line for line in lines if "run" not in line])

    @classmethod
    def resume(cls, path: Path, settings: Record, run: Record) -> "Journal":
        """Open a journal to add to it. One that was made with other settings is refused."""
        if not path.exists() or not path.stat().st_size:
            path.parent.mkdir(parents=True, exist_ok=True)
            _append(path, [{"format": FORMAT, "settings": settings}])
        journal = cls.read(path)
        journal.require(settings)
        os.truncate(path, len(_whole_lines(path)))
        journal._unwritten_run = run
        return journal

    def require(self, settings: Record) -> None:
        """Fail unless the journal was made with exactly these settings."""
        names = sorted(settings.keys() | self.settings.keys())
        if other := [name for name in names if settings.get(name) != self.settings.get(name)]:
            raise ValueError(
                f"{self.path} was made with other settings ({', '.join(other)}). "
                "Move it away, or point HELPERS_RUNS at another folder, to start afresh."
            )

    def add(self, records: list[Record]) -> None:
        """Write observations to disk at once."""
        if self._unwritten_run is not None:
            _append(self.path, [{"run": self._unwritten_run}])
            self.runs.append(self._unwritten_run)
            self._unwritten_run = None
        _append(self.path, records)
        self.records += records


def _whole_lines(path: Path) -> bytes:
    content = path.read_bytes()
    return content[: content.rfind(b"\n") + 1]


def _append(path: Path, lines: Iterable[Record]) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
