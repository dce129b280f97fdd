"""Stage 4: checking that a conversation is a dialogue, and choosing its target turns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.mining.models import PROMPTS, JournalledClient, build_messages, shorten_turn
from avdialog.mining.records import FILTER, Drop, PipelineSettings
from avdialog.mining.state import MIN_HISTORY, MinedConversation
from avdialog.models.client import (
    InvalidAnswerError,
    parse_json_answer,
    quote_for_prompt,
    strict_object_schema,
)

VERDICTS = ("dialogue", "not_dialogue", "incoherent", "advert", "unsafe")
_MAX_REASON_CHARS = 2000


async def choose_targets(
    conversation: MinedConversation, model: JournalledClient, settings: PipelineSettings
) -> dict[str, Any]:
    """Ask the model for target turns, window by window.

    An unsafe window drops the conversation. Any other rejected window only yields no targets.
    """
    turns = conversation.turns
    most = settings.window_chars // (MIN_HISTORY + 1)
    texts = [shorten_turn(turn["text"], most - len(" [...] ")) for turn in turns]
    verdicts = []
    for window in turn_windows([len(text) for text in texts], settings):
        numbers = [index + 1 for index in window[MIN_HISTORY:]]
        lines = "".join(
            f"{i + 1}. {turns[i]['speaker']}: {quote_for_prompt(texts[i])}\n" for i in window
        )
        form = PROMPTS[FILTER]["form"].format(
            most=settings.max_targets, first=numbers[0], last=numbers[-1]
        )
        listed = {"type": "integer", "minimum": numbers[0], "maximum": numbers[-1]}
        schema = strict_object_schema(
            reason={"type": "string"},
            verdict={"type": "string", "enum": list(VERDICTS)},
            targets={"type": "array", "items": listed, "maxItems": settings.max_targets},
        )
        shown = [texts[index] for index in window]
        read = partial(read_choice, numbers=numbers, most=settings.max_targets, shown=shown)
        messages = build_messages(FILTER, f"{lines}\n{form}")
        verdict = await model.ask(FILTER, conversation.video.id, messages, read, schema)
        if verdict["verdict"] == "unsafe":
            raise Drop("unsafe", verdict["reason"])
        verdicts.append(verdict)
    if not verdicts:
        raise Drop("no_target", "no turn has two before it")
    good = [verdict for verdict in verdicts if verdict["verdict"] == "dialogue"]
    if not good:
        raise Drop(verdicts[0]["verdict"], verdicts[0]["reason"])
    if not (targets := [number - 1 for verdict in good for number in verdict["targets"]]):
        raise Drop("no_target", good[0]["reason"])
    return {"targets": targets}


def turn_windows(sizes: Sequence[int], settings: PipelineSettings) -> Iterator[range]:
    """Yield windows of turns. Each turn from the third on has two before it in exactly one."""
    start = 0
    while start + MIN_HISTORY < len(sizes):
        end = start + MIN_HISTORY + 1
        while end < min(len(sizes), start + settings.window_turns):
            if sum(sizes[start : end + 1]) > settings.window_chars:
                break
            end += 1
        yield range(start, end)
        start = end - MIN_HISTORY


def read_choice(
    response: str, numbers: Sequence[int], most: int, shown: Sequence[str]
) -> Mapping[str, Any]:
    """Parse the model's verdict on a window, and the target turns that it chose."""
    answer = parse_json_answer(response, ("reason", "verdict"), shown)
    verdict, reason = answer["verdict"], answer["reason"]
    if verdict not in VERDICTS:
        raise InvalidAnswerError(f'"verdict" is none of {", ".join(VERDICTS)}')
    if not isinstance(reason, str):
        raise InvalidAnswerError('"reason" is no text')
    targets = answer.get("targets") if verdict == "dialogue" else []
    if not isinstance(targets, list) or any(
        type(target) is not int or target not in numbers for target in targets
    ):
        raise InvalidAnswerError(
            f'"targets" is no list of numbers from {numbers[0]} to {numbers[-1]}'
        )
    if len(set(targets)) > most:
        raise InvalidAnswerError(f"it chose more than {most} targets")
    return {
        "verdict": verdict,
        "reason": reason[:_MAX_REASON_CHARS],
        "targets": sorted(set(targets)),
    }
