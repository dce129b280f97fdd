"""A Realtime response's words count once, in whichever events they come."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.models.live.realtime_text import ResponseText
from support.live import live_server, tone
from support.outlets import done, streamed
from support.turns import replies, request

WAYS = ("delta", "done", "part", "item", "response")


def events(items, ways, *, spoken=False, named=True, kept=None):
    """Each item is a list of pieces, of which the first `kept` come as deltas."""
    stem, field = ("output_audio_transcript", "transcript") if spoken else ("output_text", "text")
    output = []
    for number, pieces in enumerate(items):
        place, part = {"item_id": f"i{number}"}, {field: "".join(pieces)}
        item = {"type": "message", "role": "assistant", "content": [part]}
        output.append(item | {"id": place["item_id"]} if named else item)
        made = {
            "delta": [{"type": f"response.{stem}.delta", "delta": each} for each in pieces[:kept]],
            "done": [{"type": f"response.{stem}.done", **part}],
            "part": [{"type": "response.content_part.done", "part": part}],
            "item": [{"type": "response.output_item.done", "item": item | {"id": f"i{number}"}}],
        }
        yield from (place | event for way in WAYS[:-1] if way in ways for event in made[way])
    response = {"status": "completed", "output": output if "response" in ways else []}
    yield {"type": "response.done", "response": response | {"usage": {"input_tokens": 9}}}


def read(events):
    wording = ResponseText("r")
    return "".join(said.text for event in events for said in wording.add(event)), wording.text


@given(
    st.lists(st.lists(st.text("ab. \u597d", min_size=1), min_size=1), min_size=1, max_size=3),
    st.sets(st.sampled_from(WAYS), min_size=1),
    st.booleans(),
    st.booleans(),
    st.integers(1, 3),
)
def test_every_word_is_given_once_and_in_order(items, ways, spoken, named, kept):
    lossy = len(ways) > 1 and ways != {"delta", "response"}
    made = events(items, ways, spoken=spoken, named=named, kept=kept if lossy else None)
    whole = "".join("".join(map("".join, items)).split())
    assert ["".join(text.split()) for text in read(made)] == [whole, whole]


def test_a_closing_event_mends_a_turn_whose_first_delta_was_lost():
    made = list(events([["Not ", "red."]], {"delta", "done"}))
    assert read(made[1:]) == ("red.", "Not red.")


def test_an_item_that_is_named_only_at_its_end_is_one_item():
    made = list(events([["Red."]], set(WAYS)))
    del made[0]["item_id"]
    assert read(made) == ("Red.", "Red.")


def test_what_is_not_the_models_message_is_not_its_words():
    echo = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Red?"}]}
    history = {"type": "conversation.item.done", "item": echo | {"role": "assistant"}}
    call = {"type": "function_call", "content": [{"text": "f()"}]}
    end = {"type": "response.done", "response": {"output": [echo, call]}}
    assert read([history, end]) == ("", "")


@pytest.mark.slow
@pytest.mark.parametrize("spoken", [True, False])
@pytest.mark.parametrize("way", WAYS[1:])
def test_words_that_come_only_in_a_closing_event_reach_turns_and_streams(way, spoken):
    async def script(peer):
        await peer.begin()
        peer.item, peer.lengths["i0"] = "i0", 0
        if spoken:
            await peer.audio(tone(0.1))
        for event in events([["It is red."]], {way}, spoken=spoken, named=False):
            await peer.socket.send_json(event)

    with live_server(on_marker=script, on_request=script) as server:
        heard = streamed(server, done, output="speech" if spoken else "text")
        (reply,) = replies("realtime:m", request(), base_url=server.url, retries=0)
    words = heard.captions if spoken else heard.texts
    assert (reply.text, list(words.values())) == ("It is red.", ["It is red."])
    assert list(heard.speech) == (list(words) if spoken else [])
