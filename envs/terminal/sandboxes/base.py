"""All that a sandbox must do: start a box from a task's image, and open bash in it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from anyio.abc import AsyncResource

from jevloop.envs.terminal.harbor import HarborTask
from jevloop.envs.terminal.sandboxes.machine import Pipe
from jevloop.runtime.log import Trace


class Box(ABC):
    """One episode's files, processes and network."""

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def open_bash(self, user: str | None) -> Pipe:
        """A bash that reads from the pipe, with the image's directory and variables."""

    @abstractmethod
    async def remove(self) -> None:
        """End every process in the box. `start` may have failed, or never have been called."""


class Sandbox(AsyncResource):
    """Makes one process's boxes. Closing it removes those, and none of another process."""

    @abstractmethod
    async def check(self) -> str:
        """Make sure that boxes can be made, and say with what."""

    @abstractmethod
    def box(self, task: HarborTask, variables: Mapping[str, str], trace: Trace) -> Box:
        """A box that holds nothing yet."""

    @abstractmethod
    async def clean(self) -> int:
        """Remove the boxes that any process of this run has left, and count them."""
