"""The one way in which a long run is made, stopped, resumed and loaded."""

import json
import os
import platform
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, count, filterfalse
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from helpers.devices import describe, pick_device
from helpers.experiments.journal import (
    Journal,
    as_stored,
    latest,
    never_begun,
    provenance,
    versions,
)
from helpers.experiments.recipe import agrees, recipe_of, short_hash
from helpers.files import Record
from helpers.progress import progress
from helpers.settings import DATA, choose_scale, runs_folder


class Runner:
    """At `quick` scale it loads the course's results; at a larger one it makes the student's own.

    With `finish=False` it computes nothing, and gives what a stopped run has so far.
    """

    def __init__(
        self, scale: str | None, command: str, folder: Path | None = None, finish: bool = True
    ) -> None:
        self.scale, self.command, self.finish = choose_scale(scale), command, finish
        self.live = self.scale != "quick" or folder is not None
        self.folder = Path(folder or (runs_folder() if self.live else DATA))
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
        recipe: Record | None = None,
    ) -> Journal:
        """Compute the jobs that have no result yet. Gives the results of all, in their order.

        `compute` takes a job and returns a record; with `batch`, a list of each. A job's `key`
        fields are stored with its result, and the rest only as a hash. `seconds` is the time that
        a job is expected to take. `recipe` defaults to that of `compute`.
        """
        jobs = list(jobs)
        with self.journal(name, settings, recipe or recipe_of(compute), jobs=len(jobs)) as journal:
            todo = _missing(jobs, journal.records, key)
            if todo and self.finish:
                for part in _in_turn(name, todo, batch or 1, seconds):
                    wanted = [job for _, job in part]
                    records = compute(wanted) if batch else [compute(*wanted)]
                    journal.add(
                        [
                            {field: job[field] for field in key} | record | {"job": hashed}
                            for (hashed, job), record in zip(part, records, strict=True)
                        ]
                    )
        records = [record for record in _results_of(jobs, journal.records, key) if record]
        self._results[name] = replace(journal, records=records, jobs=len(jobs))
        return self._results[name]

    def load(self, name: str) -> Journal:
        """What `run` gave for this name; or else the folder's latest results."""
        journal = self._results.get(name) or latest(self.folder / "results" / f"{name}.jsonl")
        if not journal.records:
            raise ValueError(f"{name} has no results with these settings yet. Run it first.")
        if len(journal.records) < journal.jobs:
            print(f"{name} is a partial run: {len(journal.records):,} of {journal.jobs:,} jobs.")
        return journal

    @contextmanager
    def journal(self, name: str, settings: Record, recipe: Record, **run: Any) -> Iterator[Journal]:
        """The journal of these settings, locked. Other settings have journals of their own."""
        plain, settings = self.folder / "results" / f"{name}.jsonl", as_stored(settings)
        with self.lock(name):
            for path in filterfalse(never_begun, versions(plain)):
                try:
                    journal = Journal.read(path)
                except ValueError as error:
                    print(f"Left as it is: {error}")
                    continue
                if journal.settings == settings and agrees(journal.recipe, recipe):
                    break
            else:
                journal = Journal(_free_name(plain, never_begun), settings)
            if journal.records and journal.recipe is None and "code" in recipe:
                print(f"{journal.path.name} does not record its code. It is taken to be this code.")
            if self.finish:
                journal.open(self.provenance() | run, recipe)
            yield journal

    def find(self, name: str, fits: Callable[[Record], bool], folder: Path) -> Path | None:
        """The finished weights of that name under `folder` whose description fits."""
        finished = filter(_description, versions(folder / "weights" / f"{name}.safetensors"))
        return next((path for path in finished if fits(_description(path))), None)

    def keep(
        self, name: str, fits: Callable[[Record], bool], train: Callable[[Path], object]
    ) -> Path:
        """Weights whose description fits. If there are none, `train` saves them at a new path."""
        with self.lock(name):
            if path := self.find(name, fits, self.folder):
                return path
            if not (self.live and self.finish):
                raise ValueError(f"{self.folder} has no {name} weights with these settings yet.")
            plain = self.folder / "weights" / f"{name}.safetensors"
            train(path := _free_name(plain, lambda path: not _description(path)))
            return path

    def provenance(self) -> Record:
        return provenance(self.scale, self.hardware, self.command)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """One writer at a time. A lock ends with its process, so a kill leaves none behind."""
        if not (self.live and self.finish):
            yield
            return
        (folder := self.folder / "locks").mkdir(parents=True, exist_ok=True)
        lock, holder = FileLock(folder / f"{name}.lock"), folder / f"{name}.txt"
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
    name: str, todo: list[Any], size: int, seconds: float | Callable[[], float] | None
) -> Iterator[list[Any]]:
    """The batches, with a progress bar. With no `seconds`, the first one gives the forecast."""
    if seconds is not None:
        each = seconds() if callable(seconds) else seconds
        forecast(f"{name}, {len(todo):,} jobs", len(todo) * each)
    started = time.perf_counter()
    with progress(name, "job", len(todo)) as bar:
        for start in range(0, len(todo), size):
            yield todo[start : start + size]
            bar.update(min(size, len(todo) - start))
            if seconds is None and not start and (left := len(todo) - size) > 0:
                each = (time.perf_counter() - started) / size
                forecast(f"{name}, {left:,} more jobs", left * each)


def _missing(jobs: list[Record], records: list[Record], key: Sequence[str]) -> list[Any]:
    """The hash and the job, for each that has no line. A job that occurs twice needs two."""
    lines, todo = Counter(record.get("job") for record in records), []
    for job, done in zip(jobs, _results_of(jobs, records, key), strict=True):
        lines[hashed := short_hash(job)] -= 1
        if not done or ("job" in done and lines[hashed] < 0):
            todo.append((hashed, job))
    return todo


def _results_of(jobs: list[Record], records: list[Record], key: Sequence[str]) -> list[Record]:
    """Each job's record, or {}. One without a hash is the nth of those with its key."""

    def numbered(rows: Iterable[Record]) -> Iterator[tuple[str, int]]:
        seen: Counter[str] = Counter()
        for row in rows:
            seen[name := json.dumps([row[field] for field in key])] += 1
            yield name, seen[name]

    hashed = {record["job"]: record for record in records if "job" in record}
    plain = [record for record in records if "job" not in record]
    by_place = dict(zip(numbered(plain), plain, strict=True))
    return [
        hashed.get(short_hash(job)) or by_place.get(place, {})
        for job, place in zip(jobs, numbered(jobs), strict=True)
    ]


def _description(weights: Path) -> Record:
    try:
        return json.loads(weights.with_suffix(".json").read_bytes()) if weights.exists() else {}
    except (FileNotFoundError, ValueError):  # saving was cut short
        return {}


def _free_name(plain: Path, free: Callable[[Path], bool]) -> Path:
    """x.jsonl goes to the first settings, x.2.jsonl to the next, and so on."""
    numbered = (plain.with_suffix(f".{number}{plain.suffix}") for number in count(2))
    return next(filter(free, chain([plain], numbered)))
