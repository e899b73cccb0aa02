"""What a world supplies: its tasks, its sessions, its rules and perhaps a solver."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Literal, TypeVar

from jevloop.policies.plan import Plan
from jevloop.policies.world import Observation, Rules, Situation, Task
from jevloop.runtime.host import Part
from jevloop.runtime.log import Trace
from jevloop.runtime.settings import Settings

SettingsT = TypeVar("SettingsT", bound=Settings)


class Session(ABC):
    """One episode's world. It gets one call at a time: start, steps, verify, close.

    Raise `Fault` when the infrastructure fails. A bad action is no fault: answer it with an
    observation whose effect is `INVALID`. A step can be cancelled, and `verify` still follows.
    """

    inline: ClassVar[bool] = False
    """True if `step` and `verify` never wait and take well under a millisecond."""
    instruction: str | None = None
    """Replaces the task's, if it is only known once the session has started."""
    start_s: float = 600.0
    verify_s: float = 600.0
    close_s: float = 10.0

    @abstractmethod
    async def start(self) -> Observation:
        """Acquire whatever the episode needs, and show the first state."""

    @abstractmethod
    async def step(self, action: str) -> Observation:
        """Run any text that a model may write as an action."""

    @abstractmethod
    async def verify(self, answer: str | None) -> float | None:
        """The task's own reward from 0 to 1, or None if it has no verifier."""

    async def close(self) -> None:  # noqa: B027
        """Release everything. Called once, even if `start` failed or was cancelled halfway."""

    def cost_to_go(self, action: str) -> float | None:
        """The cost of finishing if `action` ran now, for D1's regret; None if unknown."""
        return None


class Environment(Part, ABC, Generic[SettingsT]):
    """One `[[tasks]]` table of a study. Making one is cheap; shared resources wait for `start`."""

    settings_type: ClassVar[type[Settings]] = Settings
    tier: str = "custom"
    rules: Rules = Rules()
    solver: Literal["rules", "oracle"] | None = None
    """Set it if `solve` is written: "oracle" if that uses more than the observation shows."""
    default_limits: Mapping[str, float] = {}
    """Values for `Limits` that suit this world better than the usual ones."""
    max_sessions: int | None = None
    """How many sessions are open at once, unless the table sets its `concurrency`."""
    files_per_session: int = 0
    """Roughly how many descriptors an open session holds in this process."""
    needs_judge: bool = False

    def __init__(self, settings: SettingsT) -> None:
        self.settings = settings

    @abstractmethod
    def tasks(self, seeds: Sequence[int] | None) -> Iterable[Task]:
        """The sample, the same at every call. Raise `UsageError` if it cannot be read."""

    @abstractmethod
    def session(self, task: Task, trace: Trace) -> Session:
        """A session that holds nothing yet."""

    async def solve(self, situation: Situation) -> Plan:
        """The plan that `builtin:solver` replies with."""
        raise NotImplementedError


AnyEnvironment = Environment[Any]
