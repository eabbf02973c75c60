import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
import torch
from safetensors.torch import load_file

from helpers.experiments.journal import Journal
from helpers.experiments.recipe import recipe_of
from helpers.experiments.rounds import train_in_rounds
from helpers.experiments.runner import Runner
from helpers.finetuning import corpora, loop
from helpers.finetuning.loop import Recipe
from helpers.settings import DATA, splitter_model

JOBS = [{"row": n, "text": f"secret {n}"} for n in range(10)]


def squares(folder, jobs=JOBS, settings=None, calls=None, **options):
    def square(job):
        return (calls is not None and calls.append(job["row"])) or {"square": job["row"] ** 2}

    runner = Runner("full", "test", folder, **options)
    runner.run("squares", settings or {}, jobs, square, key=["row"], recipe={"SEED": 0})
    return runner.load("squares")


def rows(journal):
    return [record["row"] for record in journal.records]


def test_any_order_of_sizes_and_settings_computes_each_job_once(tmp_path):
    calls = []
    for count, scale in (10, "full"), (4, "reduced"), (6, "full"), (7, "reduced"), (10, "full"):
        assert rows(squares(tmp_path, JOBS[:count], {"plan": (scale,)}, calls)) == [*range(count)]
    assert calls == [*range(10), *range(7)]
    assert "secret" not in "".join(path.read_text() for path in tmp_path.glob("results/*"))
    assert Runner("full", "", tmp_path).load("squares").settings == {"plan": ["full"]}


def test_equal_jobs_each_keep_their_place_in_the_file(tmp_path, capsys):
    jobs, calls = [JOBS[n] for n in (0, 1, 0, 2, 1)], []
    for count in 2, 5, 5:
        squares(tmp_path, jobs[:count], calls=calls)
    assert rows(Runner("full", "", tmp_path).load("squares")) == calls == [0, 1, 0, 2, 1]
    assert "partial" not in capsys.readouterr().out


def test_a_job_whose_input_has_changed_is_computed_anew(tmp_path):
    squares(tmp_path)
    squares(tmp_path, [*JOBS[:9], {"row": 9, "text": "other"}], calls=(calls := []))
    assert calls == [9]


def test_a_second_run_says_who_holds_the_lock_waits_and_repeats_nothing(tmp_path):
    script = """
import sys
from helpers.experiments.runner import Runner
def job(job):
    print("computing", flush=True)
    return {"waited": sys.stdin.readline()}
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
    assert output.count("computing") == 3
    assert rows(Journal.read(tmp_path / "results/x.jsonl")) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "left", ["", '{"for', '{"format":1,"settings":{"a', '{"format":1,"settings":{"a":1}}\n']
)
def test_an_aborted_start_blocks_nothing(left, tmp_path):
    (path := tmp_path / "results/squares.jsonl").parent.mkdir()
    path.write_text(left)
    assert rows(squares(tmp_path)) == rows(Journal.read(path)) == [*range(10)]


@pytest.mark.parametrize("left", ["my notes", '{"format":1,"settings":{}}\nnoise\n{"row":0}\n'])
def test_a_damaged_file_is_named_and_left(left, tmp_path, capsys):
    (path := tmp_path / "results/squares.jsonl").parent.mkdir()
    path.write_text(left)
    assert rows(squares(tmp_path)) == [*range(10)]
    assert path.read_text() == left and "squares.jsonl is damaged" in capsys.readouterr().out


def test_a_format_1_run_goes_on_even_if_two_writers_mixed_it_up(tmp_path):
    old = Journal.resume(tmp_path / "results/squares.jsonl", {}, {"hardware": "old"})
    old.add([{"row": n, "square": n * n} for n in (0, 1, 2, 3, 0, 1, 2, 3, 8, 9)])
    assert rows(squares(tmp_path, calls=(calls := []))) == [*range(10)]
    assert calls == [4, 5, 6, 7] and Journal.read(old.path).runs[0] == {"hardware": "old"}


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


CELL = """
from helpers.finetuning.loop import train
LIMIT, SCALE, unused = 15, "full", 1
class Model:
    def answer(self, width=128): return width + 1
model = Model()
def inner(text): return [search(word, max_visits=LIMIT, rate=0.3) for word in text], model, train
def job(text): return inner(text)  # a comment
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [("15", "7", True), ("0.3", "0.4", True), ("128", "64", True), ("+ 1", "- 1", True)]
    + [("a comment", "another", False), ('"full", 1', '"reduced", 2', False)],
)
def test_the_recipe_follows_the_code_that_a_job_uses(old, new, matters, monkeypatch):
    def recipe(source):
        exec(source, names := {"__name__": "cell"})
        return recipe_of(names["job"])

    assert (recipe(CELL) != recipe(CELL.replace(old, new))) == matters
    monkeypatch.setattr(loop, "WARM_UP", 0.2)
    assert recipe(CELL)["WARM_UP"] == 0.2


def test_the_recipe_sees_the_arguments_of_a_partial():
    assert recipe_of(partial(rows, limit=1)) != recipe_of(partial(rows, limit=2))


def test_a_changed_constant_does_not_take_over_a_format_1_run(tmp_path):
    Journal.resume(tmp_path / "results/x.jsonl", {}, {}).add([{"visits": 15}])
    for visits in 7, 15:
        found = Runner("full", "", tmp_path).run(
            "x", {}, [{}], lambda _: {"visits": 7}, recipe={"MAX_VISITS": visits}
        )
        assert found.records[0]["visits"] == visits


@pytest.mark.parametrize("seed", range(5))
def test_keyed_jobs_survive_kills(seed, tmp_path, despite_kills):
    broken = despite_kills(lambda: squares(tmp_path / "broken"), seed, 0.4)
    assert broken.records == squares(tmp_path / "whole").records
    assert Journal.read(broken.path).records == broken.records


def train_a_line(folder, rate=0.1):
    weights = {"w": torch.zeros(3, requires_grad=True)}
    optimizer = torch.optim.AdamW(weights.values(), rate)

    def one_round(number):
        optimizer.zero_grad()
        (loss := (weights["w"] - torch.arange(3) * number).square().sum()).backward()
        optimizer.step()
        return loss.item()

    runner, settings = Runner("full", "test", folder), {"rounds": 8, "rate": rate}
    return train_in_rounds(runner, "line", settings, {}, weights, optimizer, one_round)


@pytest.mark.parametrize("seed", range(5))
def test_training_in_rounds_survives_kills(seed, tmp_path, despite_kills):
    broken = despite_kills(lambda: train_a_line(tmp_path / "broken"), seed, 0.4)
    whole = train_a_line(tmp_path / "whole")
    assert torch.equal(load_file(broken)["w"], load_file(whole)["w"])
    assert train_a_line(tmp_path / "broken", 0.2) != broken == train_a_line(tmp_path / "broken")


def test_the_slovene_study_survives_kills(tiny_bert, tmp_path, despite_kills, monkeypatch):
    from helpers.experiments import study

    recipes = dict.fromkeys(["head", "adapter", "support", "fusion"], Recipe(1, 1e-2))
    monkeypatch.setitem(study.PLANS, "full", replace(study.PLANS["quick"], recipes=recipes))
    monkeypatch.setattr(corpora, "slovene", corpora.sample_slovene)
    jobs = [("ner", "head"), ("upos", "adapter"), ("ner", "adapter"), ("ner", "fusion")]

    def run(folder):
        monkeypatch.setenv("HELPERS_CHECKPOINTS", str(folder))
        study.Study("full", tiny_bert).run(jobs, runner := Runner("full", "test", folder))
        found = runner.load("slovene_ner").records + runner.load("slovene_upos").records
        return [(r["method"], r["predicted"], [h["loss"] for h in r["history"]]) for r in found]

    assert despite_kills(lambda: run(tmp_path / "broken"), 1, 0.15) == run(tmp_path / "whole")


def test_the_example_in_the_docs_runs_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HELPERS_RUNS", str(tmp_path))
    page = (DATA.parent / "docs/experiments.md").read_text("utf-8")
    for _ in range(2):
        exec(page.split("```python")[1].split("```")[0], {"__name__": "page"})
    assert rows(Journal.read(tmp_path / "results/lowest_scores.jsonl")) == [*range(8)]
    assert capsys.readouterr().out.count("more jobs") == 1
