"""Makes the stopped runs in this folder, with the release that is on PYTHONPATH.

    python make.py format_1 TINY_BERT    at commit 07761a1
    python make.py recipes TINY_BERT     at commit fb089de, whose format 1 also records recipes
    python make.py format_2 TINY_BERT    since then

TINY_BERT is the folder that the `tiny_bert` fixture makes. tests/test_migration.py finishes them.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import torch

release, tiny_bert = sys.argv[1:]
folder = Path(__file__).resolve().with_name(release)
os.environ["HELPERS_CHECKPOINTS"] = str(folder)
os.chdir(Path(tiny_bert).parent)  # so that the model is named without its path
JOBS = [{"row": n // 2, "number": n} for n in range(12)]


def stopping_at(call, function):
    calls = iter(range(1, 100))

    def stopping(*arguments):
        if next(calls) == call:
            raise KeyboardInterrupt
        return function(*arguments)

    return stopping


def slovene_study(study):
    from helpers.finetuning import corpora, loop

    recipes = dict.fromkeys(study.PLANS["quick"].recipes, loop.Recipe(2, 1e-2, 8))
    study.PLANS["reduced"] = study.Plan(1, {}, recipes)
    corpora.slovene, loop.SECONDS_BETWEEN_SAVES = corpora.sample_slovene, 0
    study.f1 = stopping_at(11, study.f1)  # at the third check of the third model
    jobs = [("ner", "head"), ("ner", "adapter"), ("ner", "full")]
    jobs = jobs[:2] if release == "format_1" else jobs
    with suppress(KeyboardInterrupt):
        study.Study("reduced", Path(tiny_bert).name).store(jobs, folder, "make.py")


def powers():
    from helpers.experiments.runner import Runner

    runner = Runner("full", "make.py", folder)
    for power in 2, 3:
        with suppress(KeyboardInterrupt):
            compute = stopping_at(10, lambda job, power=power: {"value": job["number"] ** power})
            runner.run("powers", {"power": power}, JOBS, compute, key=["row"])
    return runner


if release == "format_2":
    powers()
elif release == "format_1":
    from helpers.stored import Journal, provenance

    from helpers.finetuning import study

    run = provenance("full", "a CPU", "make.py")
    journal = Journal.resume(folder / "results/powers.jsonl", {"power": 2}, run)
    journal.add([{"row": job["row"], "value": job["number"] ** 2} for job in JOBS[:9]])
    slovene_study(study)
else:
    from helpers.experiments import study
    from helpers.experiments.rounds import train_in_rounds

    runner = powers()
    for rate, stop in (0.2, 99), (0.1, 6):
        weights = {"w": torch.zeros(3, requires_grad=True)}
        optimizer = torch.optim.AdamW(weights.values(), rate)

        def one_round(number, weights=weights, optimizer=optimizer):
            optimizer.zero_grad()
            loss = (weights["w"] - torch.arange(3) * number).square().sum()
            loss.backward()
            optimizer.step()
            return loss.item()

        with suppress(KeyboardInterrupt):
            settings, recipe = {"rounds": 8, "rate": rate}, {"code": "0123456789ab"}
            rounds = stopping_at(stop, one_round)
            train_in_rounds(runner, "line", settings, recipe, weights, optimizer, rounds)
    slovene_study(study)
