"""What may change between the sittings of one run, and naming what may not."""

from collections.abc import Iterator
from typing import Any

from jevloop.runtime.faults import UsageError
from jevloop.study.frozen import Frozen

_NAMES = {"prompts": "the prompt (planner.instructions, or jevloop's own wording)"}
_MOST_NAMED = 8


def carry_over(old: Frozen, new: Frozen) -> Frozen:
    """`old` with `new`'s operational settings and additions. Any other difference is refused."""
    if old["live"] != new["live"]:
        raise UsageError("a study and a program's single episodes cannot share a folder")
    differences = [
        *_differences("name", old["name"], new["name"]),
        *_differences("margin", old["margin"], new["margin"]),
        *_differences("", _model_keys(old), _model_keys(new)),
    ]
    if new["attempts"] < old["attempts"]:
        differences += _differences("attempts", old["attempts"], new["attempts"])
    unmatched = list(new["worlds"])
    partners = [_take_partner(world, unmatched) for world in old["worlds"]]
    for index, (world, partner) in enumerate(zip(old["worlds"], partners, strict=True)):
        if partner is None:
            differences += _why_no_partner(f"tasks.{index} ({world['env']})", world, unmatched)
    differences += [f"the sample: a table of {world['env']} tasks is new" for world in unmatched]
    if differences:
        raise UsageError("\n  ".join(["the study has changed:", *differences[:_MOST_NAMED]]))
    return _extended(old, new, [partner for partner in partners if partner])


def _extended(old: Frozen, new: Frozen, worlds: list[dict[str, Any]]) -> Frozen:
    levels = {
        str(index): added
        for index, (before, after) in enumerate(zip(old["worlds"], worlds, strict=True))
        if (added := [level for level in after["levels"] if level not in before["levels"]])
    }
    attempts = [old["attempts"], new["attempts"]] if new["attempts"] > old["attempts"] else None
    additions = list(old["additions"])
    if levels or attempts:
        additions.append({"at": new["frozen_at"], "attempts": attempts, "levels": levels})
    renewed = {key: new[key] for key in ("attempts", "concurrency", "episodes", "study")}
    return old | renewed | {"worlds": worlds, "additions": additions}


def _model_keys(frozen: Frozen) -> dict[str, Any]:
    return {role: model["settings"] for role, model in frozen["models"].items()}


def _take_partner(world: dict[str, Any], unmatched: list[dict[str, Any]]) -> dict[str, Any] | None:
    for other in unmatched:
        same = all(world[key] == other[key] for key in ("env", "protocol", "sample_digest"))
        if same and set(world["levels"]) <= set(other["levels"]):
            unmatched.remove(other)
            return other
    return None


def _why_no_partner(
    place: str, world: dict[str, Any], unmatched: list[dict[str, Any]]
) -> list[str]:
    other = next((other for other in unmatched if other["env"] == world["env"]), None)
    if other is None:
        return [f"the sample: {place} is gone"]
    unmatched.remove(other)
    found = list(_differences("", world["protocol_parts"], other["protocol_parts"]))
    if world["sample_digest"] != other["sample_digest"]:
        changed = list(_differences("", _seeds_by_task(world), _seeds_by_task(other)))
        found += [f"the sample's {x}" for x in changed] or ["the sample: a task's content differs"]
    if removed := [level for level in world["levels"] if level not in other["levels"]]:
        found.append(f"levels: {', '.join(removed)} was removed, and levels can only be added")
    return [f"{place}: {difference}" for difference in found]


def _seeds_by_task(world: dict[str, Any]) -> dict[str, str]:
    return {
        f"task {entry['task']}": f"seeds {entry['seeds']}" if entry["seeds"] else "included"
        for entry in world["sample"]
    }


def _differences(key: str, old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(f"{key}.{name}".lstrip("."), old.get(name), new.get(name))
    elif key in _NAMES:
        yield f"{_NAMES[key]} differs"
    else:
        yield f"{key} was {_shown(old)}, and is now {_shown(new)}"


def _shown(value: Any) -> str:
    return "unset" if value is None else repr(value)[:80]
