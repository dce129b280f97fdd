"""The floor that any model should beat."""

from avdialog.base.errors import InputError
from avdialog.models.turn import Reply, Request, TurnModel


class RandomBaseline(TurnModel):
    """Gives the benchmark's seeded, well-formed random reply."""

    reads_media = False

    async def reply(self, request: Request) -> Reply:
        if request.guess is None:
            raise InputError(
                "baseline:random can only be the model under test.", "name a real model here."
            )
        return Reply(request.guess())
