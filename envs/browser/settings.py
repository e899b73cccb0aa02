"""The keys that every `[[tasks]]` table with a browser takes."""

from typing import ClassVar

from pydantic import Field

from jevloop.runtime.settings import Settings


class BrowserSettings(Settings):
    operational: ClassVar[frozenset[str]] = frozenset(
        {"executable", "headed", "browsers", "screenshots", "traces", "page_timeout_s"}
    )

    executable: str | None = None
    """Chromium's path, or its name on PATH."""
    headed: bool = False
    browsers: int = Field(2, ge=1, le=64)
    """The most Chromium processes; each serves many episodes."""
    screenshots: bool = False
    traces: bool = False
    page_timeout_s: float = Field(60.0, gt=0)
    """How long a page may take to arrive or to answer."""
