import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import count

import pytest
import torch
from safetensors.torch import load_file

from helpers.experiments.journal import Journal
from helpers.experiments.rounds import train_in_rounds
from helpers.experiments.runner import RECHECKED, Runner
from helpers.finetuning import tasks
from helpers.finetuning.loop import Recipe
from helpers.settings import DATA, splitter_model

JOBS = [{"row": n, "text": f"secret {n}"} for n in range(10)]


def squares(folder, jobs=JOBS, settings=None, calls=None, recheck=False, **options):
    calls = [] if calls is None else calls

    def square(job):
        calls.append(job["row"])
        return {"square": job["row"] ** 2, "length": len(job["text"])}

    runner = Runner("full", "test", folder, **options)
    runner.run("squares", settings or {}, jobs, square, key=["row"], recheck=recheck)
    return runner.load("squares")


def rows(journal):
    return [record["row"] for record in journal.records]


def loaded(folder, name="squares"):
    """As another process would find it."""
    return Runner("full", "", folder).load(name)


def test_any_order_of_sizes_and_settings_computes_each_job_once(tmp_path):
    calls = []
    for size, scale in (10, "full"), (4, "reduced"), (6, "full"), (7, "reduced"), (10, "full"):
        assert rows(squares(tmp_path, JOBS[:size], {"plan": (scale,)}, calls)) == [*range(size)]
        assert rows(loaded(tmp_path)) == [*range(size)]
        assert loaded(tmp_path).settings == {"plan": [scale]}
    assert calls == [*range(10), *range(7)]
    assert "secret" not in "".join(path.read_text() for path in tmp_path.glob("*/*.jsonl"))


def test_only_a_few_stored_jobs_are_computed_again(tmp_path):
    calls = []
    squares(tmp_path, JOBS[:8])
    assert rows(squares(tmp_path, calls=calls, recheck=True)) == [*range(10)]
    assert calls[RECHECKED:] == [8, 9]


def test_equal_jobs_are_computed_once_and_each_keep_their_place(tmp_path, capsys):
    jobs, calls = [JOBS[n] for n in (0, 1, 0, 2, 1)], []
    for size in 2, 5, 5:
        squares(tmp_path, jobs[:size], calls=calls)
    assert rows(loaded(tmp_path)) == [0, 1, 0, 2, 1] and calls == [0, 1, 2]
    assert "partial" not in capsys.readouterr().out


def test_a_changed_job_is_computed_anew_and_replaces_the_old_one(tmp_path):
    calls = []
    squares(tmp_path)
    squares(tmp_path, [JOBS[0], {"row": 1, "text": "new"}, *JOBS[2:]], calls=calls)
    assert calls == [1]
    assert [record["length"] for record in loaded(tmp_path).records] == [8, 3] + [8] * 8


def test_the_latest_does_not_depend_on_file_times(tmp_path):
    for rate in 1, 3, 2:
        squares(tmp_path / "runs", settings={"rate": rate})
    copy = shutil.copytree(tmp_path / "runs", tmp_path / "copy")
    os.utime(copy / "results/squares.jsonl", (0, 0))
    assert loaded(copy).settings == {"rate": 2}


@pytest.mark.parametrize("other", ["rate_0.5", "rate_0.2", "rate_0.old", "rate_[0]"])
def test_names_that_look_alike_each_have_their_own_results(other, tmp_path):
    numbers = count()
    for name in other, "rate_0", other, "rate_0":
        runner = Runner("full", "", tmp_path)
        runner.run(name, {}, [{}], lambda _: {"n": next(numbers)}, recheck=False)
    assert [loaded(tmp_path, name).records for name in (other, "rate_0")] == [
        [{"n": 0}],
        [{"n": 1}],
    ]


@pytest.mark.parametrize("field", ["run", "job", "jobs", "format", "settings"])
def test_a_field_may_have_any_name(field, tmp_path):
    for _ in range(2):
        Runner("full", "", tmp_path).run("x", {}, JOBS[:2], lambda job: {field: job["row"]})
    assert loaded(tmp_path, "x").records == [{field: 0}, {field: 1}]
    assert len(loaded(tmp_path, "x").runs) == 1


@pytest.mark.parametrize("arguments", [("quick", ""), ("full", "", DATA)])
def test_the_courses_data_is_never_written_to(arguments):
    before = {path: path.stat().st_mtime_ns for path in DATA.rglob("*")}
    runner = Runner(*arguments)
    with pytest.raises(ValueError, match="only reads"):
        runner.run("nsp_seams", {}, JOBS, dict)
    with pytest.raises(ValueError, match="no line weights"):
        train_in_rounds(runner, "line", {"rounds": 1}, {}, None, float)
    assert len(runner.load("nsp_seams").records) == 400
    assert before == {path: path.stat().st_mtime_ns for path in DATA.rglob("*")}


def test_a_second_run_says_who_holds_the_lock_waits_and_goes_on(tmp_path):
    script = """
import sys
from helpers.experiments.runner import Runner
def job(job):
    print("computing", flush=True)
    sys.stdin.readline()
    return {}
runner = Runner("full", sys.argv[2], sys.argv[1])
runner.run("x", {}, [{"row": n} for n in range(4)], job, key=["row"])
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    first = subprocess.Popen([sys.executable, "-c", script, tmp_path, "notebook 09"], **pipes)
    second = None
    try:
        first.stdin.write("\n")
        first.stdin.flush()
        assert [first.stdout.readline() for _ in range(3)][-1] == "computing\n"
        second = subprocess.Popen([sys.executable, "-c", script, tmp_path, "make"], **pipes)
        assert second.stdout.readline().startswith(f"Waiting for notebook 09 (process {first.pid}")
    finally:
        first.kill()  # its lock must end with it
        first.wait()
        output = second and second.communicate("")[0]
    assert output.count("computing") == 1 + 3  # the stored job is checked
    assert rows(Journal.read(tmp_path / "results/x.jsonl")) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "left", ["", '{"for', "my notes", '{"format":1,"settings":{}}\nnoise\n{"row":0}\n']
)
def test_a_damaged_file_is_named_and_kept(left, tmp_path, capsys):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/squares.jsonl").write_text(left)
    assert rows(squares(tmp_path)) == [*range(10)]
    assert [path.read_text() for path in tmp_path.glob("earlier/*")] == [left]
    assert "squares.jsonl is damaged" in capsys.readouterr().out


def test_a_stopped_run_can_be_read_and_says_its_size(tmp_path, capsys):
    with pytest.raises(ValueError, match="no results with these settings"):
        squares(tmp_path, finish=False)
    squares(tmp_path, JOBS[:3])
    assert rows(squares(tmp_path, finish=False)) == [0, 1, 2]
    assert "a partial run: 3 of 10 jobs" in capsys.readouterr().out


def test_a_scale_is_read_in_any_letter_case_and_a_wrong_one_starts_nothing():
    assert Runner("Quick", "").folder == DATA and not Runner("Quick", "").live
    assert "base" in splitter_model("Quick")
    with pytest.raises(ValueError, match="Unknown scale 'fast'"):
        Runner("fast", "")


# Every number here changes the result of one job alone, so a few jobs cannot show it.
CELL = """
import enum, functools, numpy, tools
from dataclasses import dataclass
from tools import imported
LIMIT, unused, words, table, chosen = 11, 1, [12], {"a": 13}, {14}
array, log, seen = numpy.array([15]), [], {}
class Kind(enum.Enum):
    ONE = 16
@dataclass
class Choices:
    rate: int
class Base:
    def inherited(self): return 17
class Model(Base):
    width = 18
    def method(self, x=19): return x
    @staticmethod
    def static(): return 20
    @classmethod
    def of(cls): return 21
    @property
    def size(self): return 22
@functools.cache
def cached(n): return cached(n - 1) if n else 23
def keyword(*, x=24): return x
def closure(x):
    return lambda: x
inner, bound = closure(25), functools.partial(keyword, x=26)
model, choices = Model(), Choices(27)
def job(job):  # a comment
    log.append(job)
    seen[job["row"]] = 1
    numbers = [
        LIMIT, [words[n] for n in (0,)], table, [*chosen], array, Kind.ONE.value, model.inherited(),
        model.width, model.method(), Model.static(), Model.of(), model.size, cached(1), keyword(),
        inner(), bound(), choices.rate, imported(), tools.other(), 30,
    ]
    return {"numbers": numbers if job["row"] == 1 else None}
"""
TOOLS = "def imported(): return 28\ndef other(): return 29\n"


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Runs CELL's jobs in a new session, after an edit. Gives the results and the computed jobs."""
    sessions = count()

    def run(old="", new=""):
        folder = tmp_path / f"session{next(sessions)}"
        folder.mkdir()
        (folder / "tools.py").write_text(TOOLS.replace(old, new))
        (folder / "cell.py").write_text(CELL.replace(old, new))
        monkeypatch.syspath_prepend(folder)
        monkeypatch.delitem(sys.modules, "tools", raising=False)
        job = runpy.run_path(str(folder / "cell.py"))["job"]
        job({"row": -next(sessions)})  # a trial, which fills the log
        return Runner("full", "", tmp_path).run("x", {}, JOBS, job, recheck=False)

    yield run
    del sys.modules["tools"]


@pytest.mark.parametrize("number", [str(number) for number in range(11, 31)])
def test_a_change_to_anything_that_a_job_uses_gives_the_new_result(number, notebook):
    before = str(notebook().records)
    assert number in before
    assert str(notebook(number, "99").records) == before.replace(number, "99")


@pytest.mark.parametrize("edit", [("a comment", "another"), ("= 11, 1,", "=\\\n 11, 2,")])
def test_comments_layout_and_unused_names_keep_the_results(edit, notebook):
    notebook()
    assert len(notebook(*edit).runs) == 1 and not list(notebook().path.parents[1].glob("earlier/*"))


def from_outside(folder, monkeypatch, value):
    """A job whose change the code cannot show, as with a library's new version."""
    monkeypatch.setenv("VALUE", value)
    times = count()

    def job(_):
        return {"deep": [{"value": float(os.environ["VALUE"])}], "seconds": next(times)}

    records = Runner("full", "", folder).run("x", {}, JOBS, job).records
    return str(records[1]["deep"][0]["value"])


@pytest.mark.parametrize(
    ("first", "then", "wanted"),
    [("0.5", "0.51", "0.51"), ("0.0001", "0.0002", "0.0002"), ("0.5", "nan", "nan")]
    + [("0.5", "0.50001", "0.5")],
)
def test_stored_jobs_must_repeat_but_for_rounding(first, then, wanted, tmp_path, monkeypatch):
    from_outside(tmp_path, monkeypatch, first)
    assert from_outside(tmp_path, monkeypatch, then) == wanted
    assert len(list(tmp_path.glob("earlier/*"))) == (wanted != first)  # the old ones are kept
    assert from_outside(tmp_path, monkeypatch, then) == wanted
    assert len(list(tmp_path.glob("earlier/*"))) == (wanted != first)


def test_another_device_may_round_more(tmp_path, monkeypatch):
    from_outside(tmp_path, monkeypatch, "0.5")
    monkeypatch.setattr("helpers.experiments.runner.describe", lambda _: "Tesla T4")
    assert from_outside(tmp_path, monkeypatch, "0.502") == "0.5"


def test_a_function_typed_at_a_prompt_is_checked_by_its_results(tmp_path):
    for power in 2, 3:
        job = eval(f"lambda job: {{'value': job['row'] ** {power}}}")
        found = Runner("full", "", tmp_path).run("x", {}, JOBS, job)
        assert found.records[2] == {"value": 2**power}


@pytest.mark.parametrize("given", [str, lambda folder: folder / "config.json"])
def test_a_model_or_a_file_in_the_settings_is_known_by_its_content(given, tmp_path):
    calls = []
    (tmp_path / "model").mkdir()
    for content in "one", "one", "another":
        (tmp_path / "model/config.json").write_text(content)
        squares(tmp_path, JOBS[:1], {"model": given(tmp_path / "model")}, calls)
    assert calls == [0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_keyed_jobs_survive_kills(seed, tmp_path, despite_kills):
    broken = despite_kills(lambda: squares(tmp_path / "broken"), seed, 0.4)
    assert broken.records == squares(tmp_path / "whole").records
    assert Journal.read(broken.path).records == broken.records


def train_a_line(folder, rate=0.1, target=(0, 1, 2), **settings):
    weights = {"w": torch.zeros(3, requires_grad=True)}
    optimizer = torch.optim.AdamW(weights.values(), rate)

    def one_round(number):
        optimizer.zero_grad()
        loss = (weights["w"] - torch.tensor(target) * number).square().sum()
        loss.backward()
        optimizer.step()
        return loss.item()

    runner, settings = Runner("full", "test", folder), {"rounds": 8, "rate": rate} | settings
    return train_in_rounds(runner, "line", settings, weights, optimizer, one_round)


@pytest.mark.parametrize("seed", range(5))
def test_training_in_rounds_survives_kills(seed, tmp_path, despite_kills):
    broken = despite_kills(lambda: train_a_line(tmp_path / "broken"), seed, 0.4)
    whole = train_a_line(tmp_path / "whole")
    assert torch.equal(load_file(broken)["w"], load_file(whole)["w"])
    assert train_a_line(tmp_path / "broken", 0.2) != broken == train_a_line(tmp_path / "broken")


def test_training_in_rounds_is_repeated_only_after_a_change(tmp_path):
    first = train_a_line(tmp_path, betas=(0.9, 0.98))
    first.write_bytes(b"marked")
    assert train_a_line(tmp_path, betas=(0.9, 0.98)).read_bytes() == b"marked"
    assert load_file(train_a_line(tmp_path, target=[0, 0, 0], betas=(0.9, 0.98)))["w"].sum() == 0


def test_the_slovene_study_survives_kills(tiny_bert, tmp_path, despite_kills, monkeypatch):
    from helpers.experiments import study
    from helpers.experiments.plans import PLANS

    recipes = dict.fromkeys(["head", "adapter", "support", "fusion"], Recipe(1, 1e-2))
    monkeypatch.setitem(PLANS, "full", replace(PLANS["quick"], recipes=recipes))
    monkeypatch.setattr(tasks, "slovene", tasks.sample_slovene)
    jobs = [("ner", "head"), ("upos", "adapter"), ("ner", "adapter"), ("ner", "fusion")]

    def run(folder):
        monkeypatch.setenv("HELPERS_CHECKPOINTS", str(folder))
        runner = Runner("full", "test", folder)
        study.Study("full", tiny_bert).run(jobs, runner)
        found = runner.load("slovene_ner").records + runner.load("slovene_upos").records
        return [(r["method"], r["predicted"], [h["loss"] for h in r["history"]]) for r in found]

    assert despite_kills(lambda: run(tmp_path / "broken"), 1, 0.15) == run(tmp_path / "whole")


def test_the_example_in_the_docs_runs_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HELPERS_RUNS", str(tmp_path))
    page = (DATA.parent / "docs/experiments.md").read_text("utf-8")
    (tmp_path / "page.py").write_text(page.split("```python")[1].split("```")[0])
    for _ in range(2):
        runpy.run_path(str(tmp_path / "page.py"))
    assert rows(Journal.read(tmp_path / "results/lowest_scores.jsonl")) == [*range(8)]
    assert capsys.readouterr().out.count("more jobs") == 1
