"""WebArena's comparisons of texts and addresses."""

import re
from collections import defaultdict
from urllib.parse import parse_qs, urlsplit

from jevloop.envs.webarena.checks import Contents

OR = " |OR| "
# A word or a number keeps its inner punctuation, so "0" is no token of "0.5" or "1,000".
_TOKEN = re.compile(r"-?\w+(?:(?:[-./]|(?<=\d)[,:](?=\d))\w+)*|\S")


def cleaned(text: str) -> str:
    text = text.strip()
    if text[:1] in ("'", '"') and text.endswith(text[0]):
        text = text[1:-1]
    return text.lower()


def answer_matches(answer: str, wanted: Contents) -> bool:
    answer = cleaned(answer)
    items = [cleaned(item) for item in wanted.must_include]
    if len(items) == 1 and len(items[0]) == 1:
        included = items[0] in _TOKEN.findall(answer)
    else:
        included = all(item in answer for item in items)
    return included and _is_exact(answer, wanted)


def content_matches(content: str, wanted: Contents) -> bool:
    content = cleaned(content)
    alternatives = (item.split(OR) for item in wanted.must_include)
    included = all(any(cleaned(one) in content for one in item) for item in alternatives)
    return included and _is_exact(content, wanted)


def _is_exact(text: str, wanted: Contents) -> bool:
    return wanted.exact_match is None or text == cleaned(wanted.exact_match)


def url_matches(url: str, references: str) -> bool:
    page = urlsplit(url.rstrip("/"))
    alternatives = [urlsplit(reference.rstrip("/")) for reference in references.split(OR)]
    allowed: defaultdict[str, set[str]] = defaultdict(set)
    for reference in alternatives:
        for key, values in parse_qs(reference.query).items():
            allowed[key].update(values)
    query = parse_qs(page.query)
    at_place = any(one.netloc + one.path in page.netloc + page.path for one in alternatives)
    return at_place and all(values & set(query.get(key, ())) for key, values in allowed.items())
