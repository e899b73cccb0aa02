"""Reading an action's text against a view. The grammar is WebArena's, with a few additions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urljoin

from jevloop.envs.browser.view import Element, Refused, View, folded

MOST_ACTION_CHARS = 10_000

_SHAPE = re.compile(r"([a-z_]+)\s*(?:\[(.*)\])?", re.DOTALL | re.IGNORECASE)
_TWO_PARTS = re.compile(r"""([0-9]+|.*?["'”])\s*\]\s*\[(.*)""", re.DOTALL)
_ENTER_FLAG = re.compile(r"\]\s*\[(?:press_enter_after=)?([01])\Z")
_ALIASES = {"back": "go_back", "forward": "go_forward"}
_MODIFIERS = ("Control", "Shift", "Alt", "Meta")
_KEYS = {
    key.lower(): key
    for key in (
        *_MODIFIERS,
        *("Enter", "Tab", "Escape", "Space", "Backspace", "Delete", "Home", "End"),
        *("PageUp", "PageDown", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"),
    )
} | {"ctrl": "Control", "cmd": "Meta", "esc": "Escape", "return": "Enter"}


@dataclass(frozen=True, slots=True)
class Action:
    """An action that fits the view it was read against."""

    verb: str
    element: Element | None = None
    text: str = ""
    enter: bool = False

    def __str__(self) -> str:
        return f"{self.verb} {self.element.id if self.element else ''} {self.enter:d} {self.text}"


def read_action(written: str, view: View) -> Action:
    """Raise `Refused` if it cannot run now."""
    if len(written) > MOST_ACTION_CHARS:
        raise Refused(f"an action has at most {MOST_ACTION_CHARS:,} characters")
    shape = _SHAPE.fullmatch(written.strip())
    verb = _ALIASES.get(shape[1].lower(), shape[1].lower()) if shape else ""
    if verb == "stop":
        raise Refused('to finish, reply with "done" and put the answer there')
    if shape is None or verb not in _READERS:
        raise Refused(f"an action is one of {', '.join(_READERS)}, as in click [12]")
    if view.dialog != (verb in ("accept", "dismiss")):
        raise Refused("accept or dismiss the dialog first" if view.dialog else "no dialog is open")
    return _READERS[verb](verb, shape[2] or "", view)


def _click(verb: str, inside: str, view: View) -> Action:
    element = view.find(inside.strip())
    if element.href and not element.href.startswith(("javascript:", "blob:", "data:")):
        _require_on_site(element.href, view)
    return Action(verb, element)


def _hover(verb: str, inside: str, view: View) -> Action:
    return Action(verb, view.find(inside.strip()))


def _element_and_text(verb: str, inside: str, view: View) -> tuple[Element, str]:
    if not (parts := _TWO_PARTS.fullmatch(inside.lstrip())):
        raise Refused(f"write it as {verb} [12] [text]")
    return view.find(parts[1]), parts[2]


def _type(verb: str, inside: str, view: View) -> Action:
    element, text = _element_and_text(verb, inside, view)
    if not element.editable:
        raise Refused(f"[{element.id}] takes no text")
    flag = _ENTER_FLAG.search(text)
    text = text[: flag.start()] if flag else text
    return Action(verb, element, text.encode(errors="replace").decode(), not flag or flag[1] == "1")


def _select(verb: str, inside: str, view: View) -> Action:
    element, text = _element_and_text(verb, inside, view)
    if not element.options:
        raise Refused(f"[{element.id}] lists no options; click it, then click an option")
    for option in sorted(element.options, key=lambda option: option != text):
        if folded(option) in (folded(text), folded(text.strip('"'))):
            return Action(verb, element, option)
    raise Refused(f"[{element.id}] has no option {text!r}")


def _press(verb: str, inside: str, view: View) -> Action:
    keys = [_KEYS.get(key.lower(), key) for key in re.split(r"\s*\+\s*(?=.)", inside.strip())]
    *held, last = keys
    if not set(held) <= set(_MODIFIERS) or not (
        last.lower() in _KEYS or re.fullmatch("[!-~]", last)
    ):
        raise Refused("name a key, as in press [Enter], press [ArrowDown] or press [Control+a]")
    return Action(verb, text="+".join(keys))


def _scroll(verb: str, inside: str, view: View) -> Action:
    direction = folded(inside).removeprefix("direction=")
    if direction not in ("up", "down"):
        raise Refused("write scroll [up] or scroll [down]")
    return Action(verb, text=direction)


def _goto(verb: str, inside: str, view: View) -> Action:
    url = inside.strip()
    if url.startswith("/") and not url.startswith("//"):
        url = urljoin(view.url, "/") + url[1:]
    _require_on_site(url, view)
    return Action(verb, text=url)


def _require_on_site(url: str, view: View) -> None:
    if not url.isprintable() or url not in view.sites:
        raise Refused(f"that is not a web address on this task's sites ({view.sites})")


def _tab_focus(verb: str, inside: str, view: View) -> Action:
    if inside.strip() not in map(str, range(view.tabs)):
        raise Refused(f"the tabs are numbered from 0 to {view.tabs - 1}")
    return Action(verb, text=inside.strip())


def _close_tab(verb: str, inside: str, view: View) -> Action:
    if view.tabs == 1:
        raise Refused("the last tab cannot be closed")
    return _bare(verb, inside, view)


def _accept(verb: str, inside: str, view: View) -> Action:
    return Action(verb, text=inside.encode(errors="replace").decode())


def _bare(verb: str, inside: str, view: View) -> Action:
    if inside.strip():
        raise Refused(f"write {verb} with nothing after it")
    return Action(verb)


_READERS: dict[str, Callable[[str, str, View], Action]] = {
    "click": _click,
    "hover": _hover,
    "type": _type,
    "select": _select,
    "press": _press,
    "scroll": _scroll,
    "goto": _goto,
    "go_back": _bare,
    "go_forward": _bare,
    "new_tab": _bare,
    "tab_focus": _tab_focus,
    "close_tab": _close_tab,
    "wait": _bare,
    "accept": _accept,
    "dismiss": _bare,
}
