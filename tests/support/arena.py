"""Tasks of our own in WebArena's format."""

import json


def task(task_id, check, *, site="wiki", start="", **more):
    return {
        "task_id": task_id,
        "sites": [site],
        "intent": f"Do errand {task_id}.",
        "start_url": f"__{site.upper()}__{start}",
        "require_login": False,
        "storage_state": None,
        "require_reset": False,
        "eval": check,
        **more,
    }


def answer_check(**references):
    return {"eval_types": ["string_match"], "reference_answers": references}


def url_check(reference):
    return {"eval_types": ["url_match"], "reference_url": reference, "url_note": "GOLD in PRED"}


def page_check(url, locator, **contents):
    page = {"url": url, "locator": locator, "required_contents": contents}
    return {"eval_types": ["program_html"], "reference_answers": None, "program_html": [page]}


def arena(folder, *tasks, **settings):
    """A `[[tasks]]` table for these tasks."""
    (folder / "tasks.json").write_text(json.dumps(tasks))
    return {"env": "webarena", "path": str(folder / "tasks.json"), "browsers": 1, **settings}


def done(answer=""):
    return json.dumps({"done": {"answer": answer, "verification": "the script has ended"}})
