"""How an item is put to a model."""

from collections.abc import Awaitable, Callable

from avdialog.data.items import Item
from avdialog.models.turn import Request, TurnModel
from avdialog.runs.journal import Journal, Line

#: What every protocol looks like: it takes one item to its final line.
Protocol = Callable[[Item, Callable[[Item], Request], TurnModel, Journal], Awaitable[Line]]
