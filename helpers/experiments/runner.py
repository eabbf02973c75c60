"""The one way in which a long run is made, stopped, resumed and loaded."""

import datetime
import math
import os
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from helpers.devices import describe, pick_device
from helpers.experiments import migration
from helpers.experiments.inputs import Inputs, as_stored, short_hash
from helpers.experiments.journal import FORMAT, JOB, Journal
from helpers.files import Record, digest, read_description
from helpers.settings import DATA, choose_scale, progress, runs_folder

RECHECKED = 3  # stored jobs that are computed again, before the others are trusted
ROUNDING = 1e-3  # the share by which a number may then differ; on other hardware, ten times that


class Runner:
    """At `quick` scale it loads the course's results; at a larger one it makes the student's own.

    With `finish=False` it computes nothing, and gives what a stopped run has so far.
    """

    def __init__(
        self, scale: str | None, command: str, folder: Path | None = None, finish: bool = True
    ) -> None:
        self.scale, self.command = choose_scale(scale), command
        self.folder = Path(folder or (DATA if self.scale == "quick" else runs_folder()))
        self.live = self.folder.resolve() != DATA.resolve()  # the course's data is only read
        self.finish = finish and self.live
        self.hardware = describe(pick_device())
        self._results: dict[str, Journal] = {}

    def run(
        self,
        name: str,
        settings: Record,
        jobs: Iterable[Record],
        compute: Callable[[Any], Any],
        *,
        key: Sequence[str] = (),
        batch: int | None = None,
        seconds: float | Callable[[], float] | None = None,
        depends_on: Any = None,
        recheck: bool = True,
    ) -> Journal:
        """Compute the jobs that have no result yet. Gives the results of all, in their order.

        docs/experiments.md explains the arguments.
        """
        if not self.live:
            raise ValueError(f'The quick scale only reads. To run {name}, choose "reduced".')
        jobs = list(jobs)
        hashes = [short_hash(job) for job in jobs]
        wanted = dict(zip(hashes, jobs, strict=True))

        def results(part: list[str]) -> list[Record]:
            some = [wanted[job] for job in part]
            records = compute(some) if batch else map(compute, some)
            return [
                as_stored({field: job[field] for field in key} | record)
                for job, record in zip(some, records, strict=True)
            ]

        def usable(stored: Journal) -> bool:
            migration.label(stored, jobs, key)
            return not (recheck and self.finish) or self._repeats(stored, wanted, results)

        inputs = Inputs(settings, compute, depends_on)
        with self.journal(name, inputs, usable, jobs=hashes) as journal:
            done = journal.by_job
            todo = [job for job in wanted if job not in done]
            if todo and self.finish:
                for part in _in_turn(name, todo, batch or 1, seconds):
                    found = zip(part, results(part), strict=True)
                    journal.add([record | {JOB: job} for job, record in found])
        self._results[name] = journal
        return journal

    def load(self, name: str) -> Journal:
        """What `run` last gave for this name, in this process or in an earlier one."""
        journal = self._results.get(name) or migration.latest(self.folder, name)
        count = len(journal.records)
        if not count:
            raise ValueError(f"{name} has no results with these settings yet. Run it first.")
        if count < journal.jobs:
            print(f"{name} is a partial run: {count:,} of {journal.jobs:,} jobs.")
        return journal

    @contextmanager
    def journal(
        self, name: str, inputs: Inputs, usable: Callable[[Journal], bool] = bool, **header: Any
    ) -> Iterator[Journal]:
        """The journal of these inputs, locked. It becomes results/NAME.jsonl.

        The one that was there goes to earlier/NAME.ID.jsonl, and comes back with its inputs.
        """
        path = self.folder / "results" / f"{name}.jsonl"
        header = {"format": FORMAT, "settings": inputs.settings, "id": inputs.id} | header
        with self._lock(name):
            shelved = self._earlier(name, inputs.id)
            stored = self._readable(*migration.numbered(path), shelved, self._earlier(name, "old"))
            ids = {file: journal.header.get("id", "old") for file, journal in stored.items()}
            own = [file for file in (path, shelved) if ids.get(file) == inputs.id]
            old = {f: stored[f].settings | stored[f].header for f in ids if ids[f] == "old"}
            journal = Journal(path, header, [])
            for file in own or self._inherited(name, old, inputs):
                if usable(stored[file]):
                    journal.lines = stored[file].lines
                    break
                print(f"{name} now gives other results than those in {file}, so it starts anew.")
                if own:
                    self._set_aside(file, digest(file))
            if self.finish:
                if path.exists() and path not in own:
                    self._set_aside(path, ids[path])
                journal.open(self.provenance())
                shelved.unlink(missing_ok=True)
            yield journal

    def find(
        self, name: str, inputs: Inputs, usable: Callable[[Record], bool] = bool
    ) -> Path | None:
        """The finished weights of these inputs. `usable` judges those of an earlier release."""
        own = self.folder / "weights" / f"{name}.{inputs.id}.safetensors"
        finished = {}
        for path in own, *migration.numbered(own.with_stem(name)):
            with suppress(FileNotFoundError, ValueError):  # saving was cut short
                description = read_description(path)
                if path.exists() and (path == own or usable(description)):
                    finished[path] = description
        return own if own in finished else next(iter(self._inherited(name, finished, inputs)), None)

    def keep(
        self,
        name: str,
        inputs: Inputs,
        train: Callable[[Path], object],
        usable: Callable[[Record], bool] = bool,
    ) -> Path:
        """What `find` gives. If that is nothing, `train` saves the weights at a new path."""
        with self._lock(name):
            path = self.find(name, inputs, usable)
            if not path:
                if not self.finish:
                    raise ValueError(f"{self.folder} has no {name} weights with these settings.")
                path = self.folder / "weights" / f"{name}.{inputs.id}.safetensors"
                train(path)
            return path

    def provenance(self) -> Record:
        """What a run says about itself."""
        date = datetime.date.today().isoformat()
        return {
            "scale": self.scale,
            "hardware": self.hardware,
            "command": self.command,
            "date": date,
        }

    def _repeats(
        self, stored: Journal, jobs: Iterable[str], results: Callable[[list[str]], list[Record]]
    ) -> bool:
        """Whether a few jobs still give their stored results.

        That notices what `Inputs` cannot see, such as another version of a library.
        """
        done = stored.by_job
        known = [job for job in jobs if job in done]
        if not known:
            return True
        some = known[:: math.ceil(len(known) / RECHECKED)]
        here = all(run.get("hardware") == self.hardware for run in stored.runs)
        rounding = ROUNDING if here else 10 * ROUNDING
        for job, fresh in zip(some, results(some), strict=True):
            changed = _differing(fresh, done[job], rounding)
            # A field that never repeats, such as a time, says nothing about the code.
            if changed and changed - _differing(fresh, results([job])[0], rounding):
                return False
        return True

    def _readable(self, *paths: Path) -> dict[Path, Journal]:
        journals = {}
        for path in filter(Path.exists, paths):
            try:
                journals[path] = Journal.read(path)
            except ValueError as error:
                print(f"Not used: {error}")
                self._set_aside(path, digest(path))
        return journals

    def _inherited(self, name: str, old: dict[Path, Record], inputs: Inputs) -> list[Path]:
        claim = self._earlier(name, short_hash(inputs.settings)).with_suffix(".claim")
        return migration.inherited(old, inputs, claim, self.finish)

    def _earlier(self, name: str, label: str) -> Path:
        return self.folder / "earlier" / f"{name}.{label}.jsonl"

    def _set_aside(self, path: Path, label: str) -> None:
        if self.finish:
            path.replace(self._earlier(path.stem, label))

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        """One writer at a time. A lock ends with its process, so a kill leaves none behind."""
        if not self.finish:
            yield
            return
        for part in "locks", "earlier":
            (self.folder / part).mkdir(parents=True, exist_ok=True)
        holder = self.folder / "locks" / f"{name}.txt"
        lock = FileLock(holder.with_suffix(".lock"))
        try:
            lock.acquire(timeout=1)
        except Timeout:
            who = holder.read_text("utf-8") if holder.exists() else "another run"
            print(f"Waiting for {who}, which is working on {name}.", flush=True)
            lock.acquire()
        try:
            holder.write_text(f"{self.command} (process {os.getpid()}, {platform.node()})", "utf-8")
            yield
        finally:
            lock.release()


def forecast(work: str, seconds: float) -> None:
    print(f"{work}: about {max(1, seconds / 60):,.0f} min here.", flush=True)


def _in_turn(
    name: str, todo: list[str], size: int, seconds: float | Callable[[], float] | None
) -> Iterator[list[str]]:
    """The batches, with a progress bar. With no `seconds`, the first one gives the forecast."""
    if seconds is not None:
        each = seconds() if callable(seconds) else seconds
        forecast(f"{name}, {len(todo):,} jobs", len(todo) * each)
    started, left = time.perf_counter(), len(todo) - size
    with progress(name, "job", len(todo)) as bar:
        for start in range(0, len(todo), size):
            part = todo[start : start + size]
            yield part
            bar.update(len(part))
            if seconds is None and start == 0 and left > 0:
                forecast(
                    f"{name}, {left:,} more jobs", (time.perf_counter() - started) * left / size
                )


def _differing(first: Record, second: Record, rounding: float) -> set[str]:
    """The fields in which two results differ by more than the rounding of their numbers."""

    def close(one: Any, other: Any) -> bool:
        if type(one) is type(other) is dict:
            return not _differing(one, other, rounding)
        if type(one) is type(other) is list:
            return len(one) == len(other) and all(map(close, one, other))
        if type(one) is type(other) is float:
            return bool(np.isclose(one, other, rounding, rounding**2, equal_nan=True))
        return one == other

    return {field for field in first | second if not close(first.get(field), second.get(field))}
