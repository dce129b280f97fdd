"""The report's items, and the gallery of `data show`, in a real browser."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from aiohttp import web

import avdialog
from avdialog.reports.export import show, write_page
from avdialog.reports.item_table import ItemTable
from support.browser import open_page
from support.dialogues import LIGHT, LINES, counted, dialogue, turn_of, write_items
from support.levels import YES_NO, folder_path, row, rows, write_levels, write_predictions
from support.media import H264, beep, needs_ffmpeg, numbered_video
from support.rated import make_run
from support.server import chat_server
from support.timelines import slot
from support.turns_on_film import film
from support.voice_agent import agent_file, stage_server

pytestmark = [pytest.mark.slow, needs_ffmpeg]

MARKUP = "</script><img src=x onerror=alert(1)><!--"
PLAY = "async e => { e.muted = true; await e.play(); return e.duration }"
SIZE = {"original_wh": [32, 24]}
RUNS = ("chance", "one", "two", "cascade", "talk", "stopped", "dive", "turns")
CHANCE, ONE, TWO, CASCADE, TALK, STOPPED, DIVE, TURNS = map(str, range(len(RUNS)))
OPEN = json.dumps({"licence": "cc0-1.0", "redistributable": True})


def avi_runs(folder):
    frames = {"bbox": {"frame_0": None, "frame_1": [0, 0, 16, 12]}, **SIZE}
    sound = {"options": YES_NO, "audio_list": ["./a.wav"]}
    levels = write_levels(
        folder / "levels",
        AVL=rows([{"bbox": {"dog_1": [8, 6, 16, 12]}, **SIZE}] * 3, image_list=["./a.jpg"]),
        AVH=rows(["yes"] * 45, **sound),
        AVLG=rows([frames], image_list=["./a.jpg", "./b.jpg"]),
        ASQA=[row("yes", "0", **sound), row("no", "pre_0", **sound)],
        AVM=[row("yes", str(n), options=YES_NO, video=f"./{n}.mp4") for n in (0, 1)],
    )
    for name, codecs in (("0.mp4", "-c:v mpeg4"), ("1.mp4", f"{H264} -c:a ac3")):
        numbered_video(folder_path(levels, "AVM") / name, f"{beep(0, 1)} {codecs}", count=10)
    boxes = [
        "{'dog_1': [500, 0, 1000, 500]}",
        "{'dog_1': [1.1, 0, 1.4, 1], 'cat_1': [0, 0, .1, .1]}",
    ]
    said = write_predictions(
        folder / "said",
        AVH=["Yes."] * 41 + ["No."] * 3 + [MARKUP],
        AVL=[*boxes, "{'dog_1': [0, 0, 0.1, 0.1]}"],
        AVLG=["{'frame_0': None, 'frame_1': [0.6, 0.6, 1, 1]}"],
        ASQA=["yes", "yes"],
        AVM=["yes", "yes"],
    )
    other = write_predictions(folder / "<i>other", AVH=["no"] * 45)
    avdialog.run("avi", "baseline:random", folder / "chance", data=levels, tasks="AVH")
    avdialog.score("avi", levels, said, out=folder / "one")
    avdialog.score("avi", levels, other, out=folder / "two", tasks="AVH")
    with stage_server() as stages:
        stages.hear, stages.answer = lambda n: "Thank you for watching.", lambda n: "no"
        model = agent_file(folder, stages, listen=None, speak=None)
        avdialog.run("avi", model, folder / "cascade", data=levels, tasks="AVM", limit=1)


def other_runs(folder, server):
    make_run(folder / "talk", [["First.", MARKUP]], spoken=True)
    server.answer = lambda body: counted(
        "Go on." if turn_of(body) < 3 else web.Response(status=400)
    )
    data, settings = write_items(folder / "talks", [dialogue(0)]), {**LIGHT, "input": "transcript"}
    avdialog.run("multi", "openai:m", folder / "stopped", data=data, settings=settings)

    film(folder / "streams" / "a.mp4", 10)
    (folder / "streams" / "source.json").write_text(OPEN)
    words = [{"start": 0.5, "end": 1.5, "text": "Which colour is it?"}]
    stream = {"id": "a", "duration": 10, "instruction": MARKUP, "transcript": words}
    slots = [slot(2, 4, cue=1), slot(0, 9, "silent")]
    data = write_items(
        folder / "streams", [{**stream, "task": "VTI", "video": "a.mp4", "slots": slots}]
    )
    said = folder / "said.jsonl"
    said.write_text(
        json.dumps({"id": "a", "utterances": [{"start": 2, "end": 3, "text": "Blue."}]})
    )
    server.answer = "No verdict."
    avdialog.score("dive", data, said, out=folder / "dive", judge="openai:j")

    asked = {**stream, "task": "response", "request": {"start": 0.5, "end": 1.5}}
    data = write_items(folder / "requests", [asked])
    avdialog.score("turn_taking", data, said, out=folder / "turns")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("items")
    with pytest.MonkeyPatch.context() as patch, chat_server() as server:
        patch.setenv("AVDIALOG_CACHE", str(folder / "cache"))
        patch.setenv("OPENAI_BASE_URL", server.url)
        avi_runs(folder)
        other_runs(folder, server)
        results = {str(folder / name): avdialog.report(folder / name).result for name in RUNS}
        path = write_page(results, folder / "my pages" / "report #1.html")
    with open_page("about:blank") as tab:
        yield SimpleNamespace(tab=tab, path=path, folder=folder)


@pytest.fixture
def page(made):
    """Every test also shows that the page raises no error and asks no other host for anything."""
    tab, faults, asked = made.tab, [], []
    tab.goto("about:blank")
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("request", lambda request: asked.append(request.url))
    tab.set_viewport_size({"width": 1200, "height": 800})
    yield tab
    assert faults == []
    assert [
        u for u in asked if not u.startswith(("file:", "data:", "blob:", "http://127.0.0.1"))
    ] == []


@pytest.fixture
def visit(page, made):
    def visit(query=None):
        page.goto(made.path.as_uri() + (f"#items?{query}" if query else ""))
        return page.locator("article").first

    return visit


def keys(page):
    return page.locator("article header > b").all_inner_texts()


def view(page):
    """The controls, and the runs that the cards name."""
    controls = [page.input_value(f"#{name}") for name in ("run", "task", "outcome", "search")]
    return controls, set(page.locator(".whose").all_inner_texts()), keys(page)


def test_items_are_filtered_searched_ordered_and_paged(page, visit):
    visit()
    assert (len(keys(page)), page.locator("output").first.inner_text()) == (20, "1 to 20 of 53")
    assert page.input_value("#run") == ONE  # and not the baseline, which comes first
    for _ in range(2):
        page.get_by_role("button", name="Next").first.click()
    page.reload()
    assert page.locator("output").first.inner_text() == "41 to 53 of 53"
    page.select_option("#task", label="Audio-referenced Visual Hallucination (AVH)")
    page.select_option("#order", "lowest")
    assert keys(page)[:5] == ["AVH/41", "AVH/42", "AVH/43", "AVH/44", "AVH/0"]
    page.select_option("#outcome", "not_right")
    assert keys(page) == ["AVH/41", "AVH/42", "AVH/43", "AVH/44"]
    legend = page.locator("#items-legend .badge").all_inner_texts()
    assert (
        {*page.locator("article .badge").all_inner_texts()} == {"wrong", "unanswered"} <= {*legend}
    )
    page.fill("#search", "avh/42")
    assert page.locator("dd .raw, dd .parsed, dd .truth").all_inner_texts() == ["No.", "no", "yes"]
    assert page.locator("audio").evaluate(PLAY) > 0


def test_back_reload_and_links_keep_the_filters_and_the_list_in_agreement(page, visit):
    visit()
    seen = [view(page)]
    for step in (
        lambda: page.select_option("#outcome", "unanswered"),
        lambda: page.select_option("#run", TWO),
        lambda: page.select_option("#outcome", "wrong"),
        lambda: page.locator("#search").press_sequentially("avh/42"),
        lambda: page.locator(".others a", has_text="said").click(),
    ):
        step()
        seen.append(view(page))
    assert seen[2] == ([TWO, "", "unanswered", ""], set(), [])  # the filter is kept
    assert seen[4:] == [
        ([TWO, "", "wrong", "avh/42"], {"Run: <i>other"}, ["AVH/42"]),
        ([ONE, "", "", ""], {"Run: said"}, ["AVH/42"]),
    ]
    address = page.url
    page.locator("nav a").first.click()
    page.reload()
    assert view(page) == seen[-1]
    page.goto("about:blank")
    page.go_back()
    for earlier in reversed(seen):
        page.go_back()
        page.wait_for_function("() => hashOf(view) === hashOf(history.state)")
        assert view(page) == earlier
    page.goto("about:blank")
    page.goto(address)
    assert view(page) == seen[-1]
    assert page.locator("#list").bounding_box()["y"] < 800


def test_a_mangled_link_still_shows_a_list(page, visit):
    visit("run=length&page=-3&order=up&task=&trial=")
    assert (page.input_value("#run"), len(keys(page))) == (ONE, 20)
    visit("run=1&page=99&task=constructor")
    page.get_by_text("Clear the filters").click()
    assert len(keys(page)) == 20


def test_a_cause_leads_to_its_items_and_markup_stays_text(page, visit):
    visit()
    page.locator(".causes a", has_text="no answer").first.click()
    assert (keys(page), page.locator(".raw").inner_text()) == (["AVH/44"], MARKUP)
    assert page.locator("img, #items i:not(.faint)").count() == 0


def test_a_failed_check_is_reached_from_its_question_and_by_a_filter(page, visit):
    card = visit(f"run={ONE}&outcome=check_failed")
    assert keys(page) == ["ASQA/0", "ASQA/1"]
    card.locator(".linked").click()
    assert (keys(page), "it earns nothing" in card.inner_text()) == (["ASQA/1"], True)


def test_a_card_shows_a_cascades_transcript_and_what_it_never_got(page, visit):
    card = visit(f"run={CASCADE}&search=for+watching")
    assert card.locator(".perceived").inner_text() == "Thank you for watching."
    assert card.locator(".less").all_inner_texts() == [
        "Not the video's picture: the model does not take that kind of input.",
        "Only a speech recogniser's transcript in place of the sound.",
    ]


def test_boxes_lie_on_their_pictures_with_their_labels_off_them(page, visit):
    def edges(figure, name):
        picture = figure.locator("img")
        picture.scroll_into_view_if_needed()
        picture.evaluate("e => e.decode()")
        whole, box = picture.bounding_box(), figure.locator(name).bounding_box()
        place = [(box[a] - whole[a]) / whole[b] for a, b in (("x", "width"), ("y", "height"))]
        return [*place, *(box[side] / whole[side] for side in ("width", "height"))]

    figure = visit(f"run={ONE}&item=AVL/0").locator("figure")
    assert edges(figure, ".box.true") == pytest.approx([0.25, 0.25, 0.5, 0.5], abs=0.01)
    assert edges(figure, ".box.said") == pytest.approx([0.5, 0, 0.5, 0.5], abs=0.01)
    assert figure.locator(".label").all_inner_texts() == ["true: dog_1", "predicted: dog"]
    assert min(edges(figure, name)[1] for name in (".label.true", ".label.said")) > 0.999
    assert "read as thousandths" in page.inner_text(".box-note")
    card = visit(f"run={ONE}&item=AVL/1")
    assert "dog is not drawn, as it lies wholly outside" in card.locator(".box-note").inner_text()
    second = visit(f"run={ONE}&task=AVLG").locator("figure").nth(1)
    assert edges(second, ".box.said") == pytest.approx([0.6, 0.6, 0.4, 0.4], abs=0.01)


def test_boxes_that_miss_entirely_are_wrong_on_the_page_and_in_the_table(page, visit, made):
    visit(f"run={ONE}&outcome=wrong&search=avl")
    missed = ["AVL/1", "AVL/2", "AVLG/0"]
    assert keys(page) == missed
    assert page.locator(".score").all_inner_texts()[1:] == [
        "7.15 of 100 points",
        "50 of 100 points",
    ]
    table = {
        each["key"]: each["outcome"]
        for each in ItemTable({"": avdialog.report(made.folder / "one").result}).rows()
    }
    assert [table[key] for key in ("AVL/0", *missed)] == ["partly", *["wrong"] * 3]


def test_a_dialogue_plays_turn_by_turn_and_says_why_it_has_no_score(page, visit):
    card = visit(f"run={TALK}")
    assert page.locator(".turn .raw").all_inner_texts() == ["First.", MARKUP]
    assert [each.evaluate(PLAY) > 0 for each in page.locator(".turn audio").all()] == [True] * 4
    assert card.locator(".badge").inner_text() == "not scored"
    assert "judge" in card.locator(".reason").inner_text()


def test_a_dialogue_that_fails_in_turn_3_shows_its_turns(page, visit):
    card = visit(f"run={STOPPED}")
    said = card.locator(".turn .text").all_inner_texts()
    assert said == [LINES[0], "Go on.", LINES[1], "Go on.", LINES[2]]
    assert "turn 3: HTTP 400" in card.locator(".warning").inner_text()
    assert card.locator(".truth").count() == 0


def test_a_timeline_outlives_its_verdict_with_every_slot_the_users_words_and_a_legend(page, visit):
    card = visit(f"run={DIVE}")
    assert card.locator(".badge").inner_text() == "failed"
    spans = card.locator(".lanes .span")
    assert spans.all_inner_texts() == ["Which colour is it?", "speak", "silent", "Blue."]
    card.locator(".lanes").scroll_into_view_if_needed()
    on_top = """e => { const r = e.getBoundingClientRect();
        return document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2) === e }"""
    assert [each.evaluate(on_top) for each in spans.all()] == [True] * 4
    legend = card.locator(".timeline-legend").inner_text()
    assert all(words in legend for words in ("Click", "hum", "dashed line", "silence kept"))
    assert "False alarm: " in page.inner_text("#items-legend")
    assert "Which colour is it?" in visit(f"run={TURNS}").locator(".events").inner_text()


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("served", [False, True])
def test_a_click_seeks_with_or_without_range_requests(page, made, served):
    (made.path.parent / "favicon.ico").touch()
    handler = partial(_QuietHandler, directory=made.path.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/report%20%231.html"
        try:
            page.goto(f"{address if served else made.path.as_uri()}#items?run={DIVE}")
            lanes = page.locator(".lanes")
            lanes.click(position={"x": 0.7 * lanes.bounding_box()["width"], "y": 2})
            page.wait_for_function("() => document.querySelector('audio').played.length")
            assert page.locator("audio").evaluate("e => e.played.start(0)") == pytest.approx(
                7, abs=0.1
            )
            page.wait_for_function("() => document.querySelector('video').currentTime >= 6.8")
        finally:
            page.goto("about:blank")
            server.shutdown()


@pytest.mark.parametrize(("number", "codec"), [(0, "MPEG-4 Part 2"), (1, "AC-3")])
def test_a_video_that_browsers_play_in_part_is_converted(page, visit, number, codec):
    card = visit(f"run={ONE}&item=AVM/{number}")
    assert codec in card.locator("figcaption").inner_text()
    card.locator("video").evaluate(PLAY)
    whole = "e => e.videoWidth && e.webkitAudioDecodedByteCount"
    page.wait_for_function(whole, arg=card.locator("video").element_handle())


def test_a_phone_does_not_scroll_sideways(page, visit):
    page.set_viewport_size({"width": 360, "height": 700})
    for run in (ONE, CASCADE, STOPPED, DIVE):
        visit(f"run={run}")
        assert page.locator("#items").evaluate("e => e.scrollWidth <= e.clientWidth"), run


def test_the_gallery_plays_past_a_thousand_clips(page, tmp_path):
    entries = rows(["yes"] * 110, options=YES_NO, audio_list=["./a.wav"] * 10)
    path = show(write_levels(tmp_path / "levels", AVH=entries), tmp_path, tasks=None, limit=None)
    page.goto(path.as_uri())
    players, loaded = page.locator("audio"), "e => e.readyState > 0"
    first, last = players.first.element_handle(), players.last.element_handle()
    page.wait_for_function(loaded, arg=first)
    last.scroll_into_view_if_needed()
    page.wait_for_function(loaded, arg=last)
    assert (players.count(), last.evaluate(PLAY) > 0) == (1100, True)
    assert players.evaluate_all(f"all => all.filter({loaded}).length") < 200
    assert not first.evaluate(loaded)  # so that scrolling through them all uses up no players
    assert first.evaluate(PLAY) > 0


def test_the_gallery_does_not_style_a_script_as_an_answer(page, made, tmp_path):
    page.goto(show(made.folder / "talks", tmp_path, tasks=None, limit=None).as_uri())
    assert (page.locator(".answer").count(), LINES[2] in page.inner_text(".context")) == (0, True)
    assert page.inner_text("h2").startswith("Interactive ")
