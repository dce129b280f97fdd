"""How an item is put to a model."""

from collections.abc import Awaitable, Callable

from avdialog.models.turn import Request, TurnModel
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Journal, Line

#: What every protocol looks like: it takes one job to its final line.
Protocol = Callable[[Job, Callable[[Job], Request], TurnModel, Journal], Awaitable[Line]]
