"""Rows with chosen outcomes, and reports on them."""

import csv

from jevloop.report.build import build_report


def arm(level, rewards, **fields):
    """A row for each reward, on seeds from 0. A field that is a list has a value for each."""
    return [
        {"task": "t", "seed": seed, "level": level, "reward": reward}
        | {name: v[seed] if isinstance(v, list) else v for name, v in fields.items()}
        for seed, reward in enumerate(rewards)
    ]


def write_csv(path, *arms):
    rows = [row for rows in arms for row in rows]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        writer.writerows(rows)
    return path


def report_of(folder, *arms, baseline=None):
    return build_report([write_csv(folder / "rows.csv", *arms)], baseline)


def group_of(folder, *arms, baseline=None):
    (group,) = report_of(folder, *arms, baseline=baseline).groups
    return group
