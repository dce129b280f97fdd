"""What a request may cost, from its size, its `max_tokens` and the replies so far."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from avdialog.models.prices import Prices, SpeechPrices
from avdialog.runs.budget import Budget, Quote
from avdialog.runs.journal import RECOGNISER, VOICE
from avdialog.runs.requests import Payment

#: Until a server has counted a request like it, its media is taken at this many times Gemini's
#: rates, and a chat template with a server's own system prompt at this many tokens.
_MEDIA_FACTOR, _TEMPLATE_TOKENS = 4, 1000
#: Servers round media up to tiles and frames.
_MARGIN = 1.2
#: A request is like one that has been counted if no part of it is over this many times as large.
_ALIKE = 2
_KEPT_SIZES = 32
#: What is held for the input of a request unlike any before it, as a multiple of its guess.
_CAUTION = 32
#: A reply far dearer than any so far has this many tokens, or costs this many times the dearest.
_LONG_REPLY_TOKENS, _UNSEEN = 8192, 8
#: What is held for an open-ended cost, as a multiple of its mean.
_HELD = 3
_ANY_MONEY = 1e-9
#: More tokens than any speech model spends on a second of sound.
_TOKENS_A_SECOND = 60
#: The most that OpenAI's recognisers write for one request.
_TRANSCRIPT_TOKENS = 2000


class RequestSize(NamedTuple):
    """What a request's tokens depend on."""

    #: No tokenizer makes more tokens of a text than it has bytes.
    text_bytes: int
    #: The tokens of its pictures and of its sound, at Gemini's rates.
    pictures: float
    sound: float
    #: Amounts with which its media's tokens can only grow, such as pixels and seconds.
    media: tuple[float, ...]
    #: The most tokens that the server may write, if the request limits them.
    max_tokens: int | None


class OpenEndedCost:
    """A cost that nothing bounds, such as that of a reply without `max_tokens`, or of a stream.

    Long replies come back last, so those that have come understate those in flight. A request is
    therefore taken at the mean of the replies that took at least as long as it has so far, and of
    one far dearer than any seen, which costs `long_reply` or more.
    """

    def __init__(self, label: str = "", long_reply: float = 0) -> None:
        self._label, self._long_reply = label, long_reply
        #: By the class of their duration, the number and the cost of the replies.
        self._classes: dict[int, tuple[int, float]] = {}
        self._count, self._sum, self._dearest, self._rate = 0, 0.0, 0.0, 0.0

    def add(self, cost: float, seconds: float = 0) -> None:
        count, total = self._classes.get(key := _duration_class(seconds), (0, 0))
        self._classes[key] = count + 1, total + cost
        self._count, self._sum = self._count + 1, self._sum + cost
        if cost >= self._dearest:  # The longest reply shows best how fast the server writes.
            self._dearest, self._rate = cost, cost / seconds if seconds else 0

    @property
    def mean(self) -> float:
        return self._sum / max(1, self._count)

    def held_at(self, age: float) -> float:
        """Return what to hold for a request that has been in flight for `age` seconds."""
        count, total = 1, max(self._long_reply, _UNSEEN * max(self._dearest, self._rate * age))
        least = _duration_class(age)
        for key, (number, cost) in self._classes.items():
            if key >= least:
                count, total = count + number, total + cost
        return _HELD * total / count

    def quote(self, budget: Budget, scale: float = 1, *, timed: bool = True) -> Quote:
        """Quote a request whose whole cost is open-ended, and `scale` times what was added."""
        if not self._count:
            least = max(_earlier_mean(budget, self._label), _ANY_MONEY)
            return Quote(least, least, alone=True)
        least = max(self.mean * scale, _ANY_MONEY * bool(self._sum))
        return Quote(least, self.held_at(0) * scale, held_at=self.held_at if timed else None)


class TokenForecast:
    """The costs of one model's requests. Input is bounded by what its server has counted."""

    def __init__(self, label: str, prices: Prices) -> None:
        self._label, self._prices = label, prices
        #: By rough size, the media and the input's cost of the dearest request so far.
        self._counted: dict[tuple[int, ...], tuple[tuple[float, ...], float]] = {}
        #: The most by which an input has passed its first guess, and its bound.
        self._over_guess = self._over_bound = 1.0
        self._output = OpenEndedCost(long_reply=_LONG_REPLY_TOKENS * self._output_price / 1e6)
        self._keeps_to_limit = True

    def quote(self, size: RequestSize, budget: Budget) -> Quote:
        """Return what a request may cost."""
        likely, most, is_known = self._input(size)
        is_first, limit = not self._counted, self._output_limit(size)
        if is_first and (earlier := budget.earlier.get(self._label)):
            most = max(most, _MARGIN * earlier.most_input_tokens * self._input_price(size) / 1e6)
        held = most if is_known or is_first else _CAUTION * most
        if limit is not None:
            return Quote(most + limit, held + limit, is_known or is_first, is_first)

        def held_at(age: float) -> float:
            return held + self._output.held_at(age)

        least = _earlier_mean(budget, self._label) if is_first else likely + self._output.mean
        least = max(least, min(_ANY_MONEY, held_at(0)))
        return Quote(least, max(least, held_at(0)), alone=is_first, held_at=held_at)

    def learn(self, size: RequestSize, usage: Mapping[str, float], seconds: float) -> None:
        """Take in a server's counts for a request, and how long it took."""
        # A prompt that the server had cached may not be so the next time.
        read = self._prices.cost(
            {n: usage.get(n, 0) for n in ("input_tokens", "audio_input_tokens")}
        )
        written = {name: usage.get(name, 0) for name in ("output_tokens", "audio_output_tokens")}
        _, most, is_known = self._input(size)
        if is_known and most:
            self._over_bound *= max(1, read / most)
        self._over_guess = max(self._over_guess, read / (self._guess(size) or math.inf))
        key = tuple(math.frexp(amount)[1] if amount else -99 for amount in size.media)
        dearest = max(self._counted.pop(key, ((), -1)), (size.media, read), key=lambda e: e[1])
        self._counted[key] = dearest
        if len(self._counted) > _KEPT_SIZES:
            del self._counted[next(iter(self._counted))]
        self._output.add(self._prices.cost(written), seconds)
        # Some servers count thinking or speech outside the limit.
        self._keeps_to_limit &= written["output_tokens"] <= (size.max_tokens or math.inf)

    def _input(self, size: RequestSize) -> tuple[float, float, bool]:
        """Return the likely cost of a request's input, its most, and whether one was like it."""
        text = size.text_bytes * self._prices.input / 1e6
        scales = ((_scale(size.media, media), cost) for media, cost in self._counted.values())
        if alike := [(scale, cost) for scale, cost in scales if scale <= _ALIKE]:
            scaled = min(scale * cost for scale, cost in alike)
            most = (_MARGIN * scaled + text) * self._over_bound
            return min(scaled, self._guess(size) * self._over_guess), most, True
        dearest = max((cost for _, cost in self._counted.values()), default=0)
        most = _MARGIN * self._guess(size) * self._over_guess
        return min(dearest, most), most, False

    def _guess(self, size: RequestSize) -> float:
        sound = _MEDIA_FACTOR * size.sound
        total = size.text_bytes + _TEMPLATE_TOKENS + _MEDIA_FACTOR * size.pictures + sound
        return self._prices.cost({"input_tokens": total, "audio_input_tokens": sound})

    def _input_price(self, size: RequestSize) -> float:
        return max(self._prices.input, (self._prices.audio_input or 0) if size.sound else 0)

    @property
    def _output_price(self) -> float:
        return max(self._prices.output, self._prices.audio_output or 0)

    def _output_limit(self, size: RequestSize) -> float | None:
        if size.max_tokens is None or not self._keeps_to_limit:
            return None
        return size.max_tokens * self._output_price / 1e6


class SpeechBill:
    """The payment for one request to a voice or recogniser, whose size bounds its cost."""

    def __init__(self, party: str, prices: SpeechPrices | None, most: Mapping[str, float]) -> None:
        self._prices = prices
        bound = prices.cost(most) if prices else 0.0
        quote = Quote(bound, bound, is_bound=True)
        self.payment = Payment((lambda budget: quote) if prices else None, party)

    @classmethod
    def of_text(cls, prices: SpeechPrices | None, text: str, size: int) -> "SpeechBill":
        """Return the bill for saying `text`, in a request of `size` bytes."""
        # Numbers are the slowest to say, at well under a second a character.
        seconds = 5 + len(text)
        tokens = {"input_tokens": size, "output_tokens": _TOKENS_A_SECOND * seconds}
        return cls(VOICE, prices, {"characters": len(text), "seconds": seconds, **tokens})

    @classmethod
    def of_sound(cls, prices: SpeechPrices | None, seconds: float) -> "SpeechBill":
        """Return the bill for transcribing a sound."""
        sound = _TOKENS_A_SECOND * (seconds + 1)
        tokens = {"input_tokens": _TEMPLATE_TOKENS + sound, "audio_input_tokens": sound}
        most = {"seconds": math.ceil(seconds), **tokens, "output_tokens": _TRANSCRIPT_TOKENS}
        return cls(RECOGNISER, prices, most)

    def charge(self, usage: Mapping[str, float]) -> None:
        """Bill a response, with its cost if the prices tell that."""
        prices = self._prices
        if prices and ("input_tokens" in usage or not prices.needs_tokens):
            usage = {**usage, "cost": prices.cost(usage)}
        self.payment.bill(usage)


def _duration_class(seconds: float) -> int:
    return math.floor(2 * math.log2(max(seconds, 0.001)))


def _scale(media: tuple[float, ...], counted: tuple[float, ...]) -> float:
    """Return by how much a counted request must grow to be as large in every way as another."""
    pairs = zip(media, counted, strict=True)
    return max(1, *(own / other if other else math.inf if own else 1 for own, other in pairs))


def _earlier_mean(budget: Budget, label: str) -> float:
    used = budget.earlier[label].usage if label in budget.earlier else None
    return used["cost"] / used["priced"] if used and used["priced"] else 0.0
