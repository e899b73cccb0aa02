"""How long `jevloop report` takes on 100,000 rows, against a process that only parses them."""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

from jevloop.report.fields import BLANK, COUNTS
from jevloop.runtime.rows import Row

ROWS = 100_000
LEVELS = ("D0", "D1", "D2", "D3", "D4")
JEVLOOP = Path(sys.executable).with_name("jevloop")
_PARSE = {
    ".csv": "import csv, sys; rows = list(csv.DictReader(open(sys.argv[1])))",
    ".jsonl": "import json, sys; rows = list(map(json.loads, open(sys.argv[1])))",
}


def rows(tasks: int) -> Iterator[Row]:
    random = Random(0)
    for block in range(ROWS // len(LEVELS)):
        for level in LEVELS:
            place = {"env": "made-up", "task": f"t{block % tasks}", "seed": block, "level": level}
            counts = {name: random.randrange(1, 1000) for name in COUNTS}
            amounts = {
                name: round(random.lognormvariate(0, 1), 6) for name in ("cost_usd", "wall_s")
            }
            reward = float(random.random() < 0.8)
            yield BLANK | place | counts | amounts | {"status": "scored", "reward": reward}


def write(path: Path, tasks: int) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows(tasks))
        else:
            writer = csv.DictWriter(file, BLANK)
            writer.writeheader()
            writer.writerows(rows(tasks))


def seconds(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> None:
    forms = ("table", "json", "markdown", "csv")
    print(f"| input | tasks | parsing alone | {' | '.join(forms)} |")
    print("|---|---|---|" + "---|" * len(forms))
    with tempfile.TemporaryDirectory() as folder:
        for name, tasks in (("rows.jsonl", 100), ("rows.csv", 100), ("rows.csv", 20_000)):
            write(path := Path(folder, name), tasks)
            floor = seconds(sys.executable, "-c", _PARSE[path.suffix], path)
            times = [seconds(JEVLOOP, "report", path, "--format", form) for form in forms]
            figures = " | ".join(f"{taken:.1f} s ({taken / floor:.1f}x)" for taken in times)
            print(f"| {name} | {tasks:,} | {floor:.1f} s | {figures} |", flush=True)


if __name__ == "__main__":
    main()
