"""Time and peak memory of the command line on CLINC150, for some rows and ten times as many."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from helpers.messages.public_data import clinc150


def measure(*arguments: str | Path, stdin: str | Path = os.devnull) -> tuple[float, float]:
    """The seconds and gigabytes that one command takes."""
    with open(stdin) as lines:
        started = time.perf_counter()
        command = [sys.executable, "-m", "helpers", *arguments]
        process = subprocess.Popen(command, stdin=lines, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e9


def compare(task: str, runs: dict[int, tuple[float, float]], start_up: float) -> None:
    for size, (seconds, memory) in runs.items():
        print(f"{task} {size:,}: {seconds:.1f} s, {memory:.2f} GB")
    (few, small), (many, large) = runs.values()
    net = (many - start_up) / (few - start_up)
    print(
        f"  {many / few:.1f}x the time ({net:.1f}x without start-up), {large / small:.2f}x memory"
    )


def main() -> None:
    rows = clinc150()["train"].to_pandas()
    print(f"--help: {measure('--help')[0]:.2f} s")
    start_up = measure("classify", "hello")[0]
    print(f"start-up, as the time to classify one word: {start_up:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        file, model = Path(scratch, "rows.csv"), Path(scratch, "model")
        training, streaming = {}, {}
        for step in 10, 1:
            rows[::step].to_csv(file, index=False)
            training[len(rows) // step] = measure("train", file, "--out", model)
        compare("train", training, start_up)
        for step in 10, 1:
            file.write_text("\n".join(rows["text"][::step]), "utf-8")
            streaming[len(rows) // step] = measure("classify", "--model", model, "-", stdin=file)
        compare("classify", streaming, start_up)


if __name__ == "__main__":
    main()
