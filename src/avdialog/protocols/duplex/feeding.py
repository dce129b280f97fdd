"""Playing a tape to a duplex model."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager

from avdialog.base.errors import ItemError
from avdialog.models.duplex import DuplexModel, Session
from avdialog.protocols.duplex.clocks import Clock, RealClock
from avdialog.protocols.duplex.playback import Playback
from avdialog.protocols.duplex.tape import Tape

#: A send that is still blocked this long after the end will never return.
_SEND_TIMEOUT = 5.0


async def stream(
    model: DuplexModel,
    instruction: str,
    tape: Tape,
    chunk: float,
    clock: Clock,
    playback: Playback,
    running: Callable[[], AbstractContextManager[None]],
) -> None:
    """Stream the buffered media to a duplex model. `running` is entered while the clock runs."""

    async def send_live(session: Session, clock: RealClock) -> None:
        for event in tape.events(chunk, sound_first=True):
            due = max(event.time, chunk)
            if clock.now() < due:
                await clock.reach(due)
            playback.check()
            await session.send(event)
            clock.sent(due)

    async def send_local(session: Session) -> None:
        # It answers before `send` returns, so a slow one falls behind, by its own fault.
        for event in tape.events(chunk, sound_first=False):
            if clock.now() > tape.end:
                return
            await clock.reach(event.time)
            if isinstance(clock, RealClock):
                clock.sent()
            with clock.computing():
                await session.send(event)
            playback.check()

    async with model.session(instruction, playback) as session:
        if session.answered_by:
            playback.facts["answered_by"] = session.answered_by
        with running():
            if model.virtual:
                await send_local(session)
            else:
                assert isinstance(clock, RealClock)
                try:
                    await asyncio.wait_for(send_live(session, clock), tape.end + _SEND_TIMEOUT)
                except TimeoutError:
                    raise ItemError("the server stopped reading the stream.") from None
    playback.check()
    clock.check()
