"""What an observation holds besides its text, and how an action's target is found in it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jevloop.envs.browser.sites import Sites

_NAMED = re.compile(r"""(?:([a-z]+)\s*:?\s*)?(["'“])(.*)["'”]""", re.DOTALL | re.IGNORECASE)
# Whoever has not seen a page yet cannot know which of these its author chose.
_LOOK_ALIKE = (
    {"link", "button", "menuitem", "tab", "option", "treeitem", "combobox", "clickable"},
    {"textbox", "searchbox", "combobox", "spinbutton"},
    {"checkbox", "switch", "menuitemcheckbox"},
)


class Refused(Exception):
    """An action cannot run. The message tells the frontier why."""


@dataclass(frozen=True, slots=True)
class Element:
    """Something on the page that can be acted on."""

    id: int
    role: str
    name: str
    href: str = ""
    submits: bool = False
    editable: bool = False
    options: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class View:
    url: str
    sites: Sites
    elements: Mapping[int, Element] = field(default_factory=dict)
    """Exactly those whose ids are shown."""
    tabs: int = 1
    dialog: bool = False

    def find(self, target: str) -> Element:
        """The element for an id such as `12`, or for a role and a name such as `link "Issues"`."""
        if re.fullmatch(r"[0-9]{1,9}", target):
            if element := self.elements.get(int(target)):
                return element
            raise Refused(f"there is no element [{target}] now; use an id from this observation")
        if named := _NAMED.fullmatch(target):
            return self._find_named((named[1] or "").lower(), named[3])
        raise Refused('name an element by its id, [12], or by role and text, [link "Issues"]')

    def _find_named(self, role: str, name: str) -> Element:
        wanted = folded(name.replace('\\"', '"'))
        alike = {role}.union(*(roles for roles in _LOOK_ALIKE if role in roles))
        candidates = [e for e in self.elements.values() if not role or e.role in alike]
        found = [e for e in candidates if folded(e.name) == wanted]
        # A tab's name often ends in a count, as in "Issues 3".
        found = found or [e for e in candidates if folded(e.name).startswith(f"{wanted} ")]
        found = [e for e in found if e.role == role] or found
        if not found:
            raise Refused(f'there is no {role or "element"} "{name}" now')
        if len(found) > 1 and not _lead_to_one_page(found):
            ids = ", ".join(f"[{element.id}]" for element in found[:10])
            raise Refused(f'"{name}" could be any of {ids}; use its id')
        return found[0]


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _lead_to_one_page(links: Sequence[Element]) -> bool:
    href = links[0].href
    is_page = href.startswith("http") and not href.endswith("#")
    return is_page and all(link.href == href and not link.submits for link in links)
