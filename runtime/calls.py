"""A paid request from start to end: the gate, the timeout, the record and the retries."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import anyio

from jevloop.policies.moves import CallFrontier
from jevloop.runtime.events import Replied, RequestFailed, Reserved, Role
from jevloop.runtime.faults import Fault, Reach, describe
from jevloop.runtime.gate import Claim, Gate, Settlement
from jevloop.runtime.log import Trace
from jevloop.runtime.usage import NO_USAGE, Completion, Tariff, Usage

Send = Callable[[], Awaitable[Completion]]

FIRST_BACKOFF_S = 0.5
LONGEST_BACKOFF_S = 30.0


def backoff_s(failures: int, fault: Fault) -> float:
    """As long as the server asked, or else a doubling wait; spread so that callers don't bunch."""
    if fault.retry_after_s is not None:
        return fault.retry_after_s * random.uniform(1.0, 1.25)
    doubled = FIRST_BACKOFF_S * 2.0 ** min(failures - 1, 16)
    return min(doubled, LONGEST_BACKOFF_S) * random.uniform(0.75, 1.0)


@dataclass(frozen=True, slots=True)
class Caller:
    """Sends one model's requests."""

    role: Role
    gate: Gate
    tariff: Tariff | None
    timeout_s: float | None
    """None for a back end that cannot hang."""
    retries: int

    async def call(
        self, trace: Trace, worst: Usage, send: Send, call: CallFrontier | None = None
    ) -> Completion:
        """Send a request that uses at most `worst`, and log its reply before returning it."""
        worst_usd = self.tariff.worst_usd(worst) if self.tariff else 0.0
        claim = Claim(self.role, trace.block, worst_usd, worst.total_tokens)
        stopwatch = trace.stopwatch
        failures = 0
        while True:
            stopwatch.pause()
            try:
                await self.gate.reserve(claim)
            finally:
                stopwatch.resume()
            sent_at = stopwatch.now()
            try:
                reply = await self._send(trace, claim, send)
            except Fault as fault:
                failures += 1
                if not self._settle_failure(trace, claim, fault, failures):
                    raise
                stopwatch.forgive(stopwatch.now() - sent_at)
                with stopwatch.paused():
                    await anyio.sleep(backoff_s(failures, fault))
            except BaseException:
                self.gate.settle(claim, Settlement("cancelled", claim.usd, claim.tokens))
                raise
            else:
                self._settle_reply(trace, claim, reply, call)
                return reply

    async def _send(self, trace: Trace, claim: Claim, send: Send) -> Completion:
        if claim.usd:
            trace.emit(Reserved(event="reserved", role=self.role, worst_usd=claim.usd))
            await self.gate.flush()
        if self.timeout_s is None:
            return await send()
        with anyio.move_on_after(self.timeout_s):
            return await send()
        raise Fault(
            f"the {self.role} gave no whole reply within timeout_s = {self.timeout_s:g}",
            Reach.SERVICE,
            maybe_billed=True,
        )

    def _settle_failure(self, trace: Trace, claim: Claim, fault: Fault, failures: int) -> bool:
        """Settle and log a failed request; say whether to send it again."""
        transient = fault.reach is Reach.SERVICE
        will_retry = transient and failures <= self.retries
        usd, tokens = (claim.usd, claim.tokens) if fault.maybe_billed else (0.0, 0)
        self.gate.settle(
            claim,
            Settlement(
                "down"
                if transient and not will_retry
                else "throttled"
                if fault.throttled
                else "failed",
                usd,
                tokens,
                fault.retry_after_s,
                describe(fault),
            ),
        )
        trace.emit(
            RequestFailed(
                event="request_failed",
                role=self.role,
                error=describe(fault),
                released_usd=claim.usd - usd,
                will_retry=will_retry,
            )
        )
        return will_retry

    def _settle_reply(
        self, trace: Trace, claim: Claim, reply: Completion, call: CallFrontier | None
    ) -> None:
        usage = reply.usage or NO_USAGE
        if reply.usage is None:
            cost_usd, released_usd = None, 0.0
            settlement = Settlement("answered", claim.usd, claim.tokens)
        else:
            cost_usd, released_usd = self.tariff.usd(usage) if self.tariff else None, claim.usd
            settlement = Settlement("answered", cost_usd or 0.0, usage.total_tokens)
        self.gate.settle(claim, settlement)
        trace.emit(
            Replied(
                event="reply",
                role=self.role,
                why=call.why if call else None,
                flaw=call.flaw if call else None,
                text=reply.text,
                cut_short=reply.cut_short,
                input_tokens=usage.input_tokens,
                cached_tokens=usage.cached_tokens,
                cache_write_tokens=usage.cache_write_tokens,
                output_tokens=usage.output_tokens,
                reasoning_tokens=usage.reasoning_tokens,
                cost_usd=cost_usd,
                released_usd=released_usd,
            )
        )
