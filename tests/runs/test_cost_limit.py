"""`--max-cost` against what the server itself has billed."""

import asyncio
import json
import random
from base64 import b64encode

import pytest
from aiohttp import web

import avdialog
from avdialog.models.forecast import RequestSize, TokenForecast
from avdialog.models.prices import Prices
from avdialog.runs.budget import Budget
from support.commands import journal
from support.dialogues import LIGHT, Cast, dialogue, tone, write_items
from support.levels import folder_path, questions, row, write_levels
from support.loopback import served
from support.server import completion, number_of

#: A token costs 0.001 either way.
PRICES = "prices = { input = 1000, output = 1000 }\n"


def toml(path, model, more=""):
    path.write_text(f'model = "{model}"\n{more}')
    return path


def used(text, read, written):
    return {**completion(text), "usage": {"prompt_tokens": read, "completion_tokens": written}}


class HeavyTailed:
    """Replies of log-normal length, of which the long ones take longest."""

    def __init__(self, server, seed):
        self.costs, self._seed = [], seed
        server.answer = self.answer

    async def answer(self, body):
        length = random.Random(f"{self._seed} {number_of(body)}").lognormvariate(5, 1.5)
        written = min(int(length) + 1, body.get("max_tokens", 100_000))
        self.costs.append((60 + written) / 1000)
        await asyncio.sleep(min(written * 5e-6, 0.1))
        return used("yes", 60, written)


@pytest.fixture
def levels(tmp_path):
    return questions(tmp_path / "levels", 400)


@pytest.mark.parametrize("seed", range(4))
def test_with_max_tokens_the_limit_is_never_passed(server, tmp_path, levels, seed):
    bill, model = HeavyTailed(server, seed), toml(tmp_path / "m.toml", "openai:m", PRICES)
    model.write_text(model.read_text() + "max_tokens = 2000")
    for limit in (1, 20, 20, 60):
        report = avdialog.run(
            "avi", model, tmp_path / "run", data=levels, max_cost=limit, concurrency=64
        )
        assert (0.7 * limit if limit > 1 else 0) <= sum(bill.costs) <= limit
        assert "--max-cost is reached, with" in str(report)
    assert report["usage"]["model"]["cost"] == pytest.approx(sum(bill.costs))


@pytest.mark.parametrize("seed", range(4))
def test_without_it_the_limit_is_passed_by_one_request_at_most(server, tmp_path, levels, seed):
    bill, model = HeavyTailed(server, seed), toml(tmp_path / "m.toml", "openai:m", PRICES)
    avdialog.run("avi", model, tmp_path / "run", data=levels, max_cost=60, concurrency=64)
    assert 58 <= sum(bill.costs) <= 60 + max(bill.costs)


def test_ample_money_leaves_the_concurrency_whole_and_fewer_fly_as_it_runs_out(
    server, tmp_path, levels
):
    flying = []

    async def answer(body):
        flying.append(server.active)
        await asyncio.sleep(0.03)
        return used("yes", 100, 900)

    server.answer = answer
    model = toml(tmp_path / "m.toml", "openai:m", PRICES)
    avdialog.run("avi", model, tmp_path / "run", data=levels, max_cost=200, concurrency=16)
    assert (len(flying), max(flying), flying[-1]) == (200, 16, 1)


@pytest.mark.parametrize("extra", ["n = 8", "max_completion_tokens = 8000"])
def test_the_limit_on_tokens_is_the_one_that_is_sent(server, tmp_path, levels, extra):
    server.answer = lambda body: used("yes", 10, 8000 if len(server.bodies) > 1 else 1)
    model = toml(tmp_path / "m.toml", "openai:m", f"{PRICES}max_tokens = 1000\n[extra]\n{extra}")
    avdialog.run("avi", model, tmp_path / "run", data=levels, max_cost=20, concurrency=16)
    assert len(server.bodies) == 3


def test_longer_media_is_held_for_before_the_server_has_counted_it(server, tmp_path):
    rows = [row("yes", str(n), audio_list=[f"./{min(n, 1)}.wav"]) for n in range(30)]
    levels = write_levels(tmp_path / "levels", ASQA=rows)
    (folder_path(levels, "ASQA") / "1.wav").write_bytes(tone(seconds=30))
    bill = []

    def answer(body):
        bill.append(50 + len(json.dumps(body)) // 430)  # 100 tokens a second
        return used("yes", bill[-1], 0)

    server.answer = answer
    model = toml(tmp_path / "m.toml", "openai:m", f"{PRICES}max_tokens = 1")
    avdialog.run("avi", model, tmp_path / "run", data=levels, max_cost=20, concurrency=16)
    assert 14_000 < sum(bill) <= 20_000


def test_a_resumed_run_knows_what_its_server_counts(server, tmp_path, levels):
    server.answer = used("yes", 5000, 0)
    model = toml(tmp_path / "m.toml", "openai:m", f"{PRICES}max_tokens = 1")
    for _ in range(2):
        avdialog.run("avi", model, tmp_path / "run", data=levels, max_cost=19)
        assert len(server.bodies) == 3


def test_retries_and_a_judges_tries_are_each_admitted_and_none_is_forgotten(server, tmp_path):
    levels = write_levels(tmp_path / "levels", AMIC=[row({"dog": 1})])
    server.answer = lambda body: used("junk", 1, 3000 * (body["model"] == "j"))
    judge = toml(tmp_path / "j.toml", "openai:j", f"{PRICES}max_tokens = 3000")
    model = toml(tmp_path / "m.toml", "openai:m", PRICES)
    for _ in range(3):
        report = avdialog.run("avi", model, tmp_path / "r", data=levels, judge=judge, max_cost=9.5)
        assert len(server.bodies) == 3
    assert report["usage"]["rewrite"]["cost"] == pytest.approx(6.002)
    assert report["tasks"]["AMIC"]["pending"] == 1


def test_a_request_that_timed_out_is_taken_to_be_billed(server, tmp_path, levels):
    async def never(body):
        await asyncio.sleep(5)

    server.answer = never
    model = toml(tmp_path / "m.toml", "openai:m", f"{PRICES}max_tokens = 5000\ntimeout = 0.05")
    for _ in range(2):
        report = avdialog.run("avi", model, tmp_path / "run", data=levels, max_cost=16)
        assert len(server.bodies) == 2
    assert report["usage"] == {}


@pytest.mark.parametrize("seed", range(20))
def test_a_bound_holds_for_any_server_that_counts_by_size(seed):
    rng = random.Random(seed)
    template, per_frame, per_second = rng.uniform(0, 900), rng.uniform(0, 1000), rng.uniform(0, 100)
    forecast = TokenForecast("m", Prices(input=1, output=1, audio_input=rng.choice([None, 9])))
    for _ in range(200):
        text, frames, seconds = (rng.choice([0, rng.lognormvariate(2, 2)]) for _ in range(3))
        size = RequestSize(int(text) + 1, 258 * frames, 32 * seconds, (frames, seconds), 0)
        tokens = template + text * rng.random() + per_frame * frames + per_second * seconds
        usage = {"input_tokens": tokens, "audio_input_tokens": per_second * seconds}
        assert forecast._prices.cost(usage) <= forecast.quote(size, Budget(1)).least
        forecast.learn(size, usage, 1)


class TestDialogues:
    @pytest.fixture
    def talk(self, server, tmp_path):
        """Each request to the model costs 5.002, and each character of the user's voice 0.1."""
        cast = Cast(server, tmp_path)
        data = write_items(tmp_path / "data", [dialogue(n, turns=4) for n in range(6)])
        model = toml(tmp_path / "m.toml", "openai:model", f"{PRICES}max_tokens = 2")
        voice = toml(tmp_path / "v.toml", "openai:tts", "prices = { characters = 100_000 }")

        def run(max_cost, voice=voice, **options):
            settings = {**LIGHT, "voice": str(voice)}
            more = {"data": data, "settings": settings, "max_cost": max_cost, **options}
            return avdialog.run("multi", model, tmp_path / "run", **more)

        def spent():
            said = sum(len(body["input"]) for body in cast.asked("tts"))
            return 5.002 * len(cast.asked("model")) + 0.1 * said

        return run, spent, cast

    def test_the_first_dialogue_stops_at_the_limit_and_goes_on_from_there(self, talk, tmp_path):
        run, spent, cast = talk
        for limit in (0, 20, 20, 70):
            report = run(limit)
            assert 0.7 * limit - 7 <= spent() <= limit
        steps = [line["step"] for line in journal(tmp_path / "run" / "replies")]
        assert (steps.count("final"), steps.count("reply-1")) == (3, 3)
        assert sum(each["cost"] for each in report["usage"].values()) == pytest.approx(spent())
        assert "Used by voice: 4 requests, costing" in str(report)
        assert "unknown" not in report["signature"]
        run(1000)
        assert (len(cast.asked("model")), len(cast.asked("tts"))) == (24, 4)

    def test_a_turn_that_times_out_between_tries_counts_them_all(self, talk, server, tmp_path):
        _, _, cast = talk

        async def answer(body):
            await asyncio.sleep(60 * (len(server.bodies) > 1))
            return {**used("", 5000, 2), "choices": []}

        server.answer = answer
        settings = {**LIGHT, "input": "transcript", "turn_timeout": 0.5}
        options = {"data": tmp_path / "data", "settings": settings, "limit": 1, "max_cost": 16}
        for _ in range(2):
            report = avdialog.run("multi", tmp_path / "m.toml", tmp_path / "run", **options)
            assert len(cast.asked("model")) == 2
        assert report["usage"]["model"]["cost"] == pytest.approx(5.002)

    def test_a_paid_voice_needs_its_prices_and_its_earlier_use_counts(self, talk):
        run, spent, cast = talk
        with pytest.raises(avdialog.InputError, match="prices of the voice openai:tts"):
            run(100, "openai:tts")
        assert not spent()
        run(None, "openai:tts", limit=1)
        before = spent()
        run(before + 1)
        assert (spent(), len(cast.asked("model"))) == (before, 4)


class TestCascades:
    @pytest.fixture
    def hearing(self, tmp_path, server):
        """A cascade whose answers are free, and whose recogniser gives `usage` with each text."""
        rows = [row("yes", str(n), audio_list=[f"./{n}.wav"]) for n in range(8)]
        levels, heard, usage = write_levels(tmp_path / "levels", ASQA=rows), [], {}
        for n in range(8):
            (folder_path(levels, "ASQA") / f"{n}.wav").write_bytes(tone(200 + n, seconds=5.5))

        async def transcribe(request):
            heard.append(await request.read())
            return web.json_response({"text": "Hello.", "usage": usage})

        app = web.Application()
        app.router.add_post("/v1/audio/transcriptions", transcribe)
        with served(app) as port:

            def run(prices, max_cost):
                hear = f'model = "openai:ears"\nbase_url = "http://127.0.0.1:{port}/v1"\n{prices}'
                answer = 'model = "openai:m"\nprices = { input = 0, output = 0 }'
                tables = f"[hear]\n{hear}\n[answer]\n{answer}"
                model = toml(tmp_path / "c.toml", "cascade", tables)
                report = avdialog.run("avi", model, tmp_path / "r", data=levels, max_cost=max_cost)
                return report, sum(len(body) > 1000 for body in heard)

            yield run, usage

    def test_a_recogniser_is_paid_by_the_started_second(self, hearing):
        run, _ = hearing
        with pytest.raises(avdialog.InputError, match="prices of the recogniser openai:ears"):
            run("", 100)
        for _ in range(2):
            report, requests = run("prices = { minute = 60 }", 20)
            assert (requests, report["usage"]["recogniser"]["cost"]) == (3, 18)
        report, requests = run("prices = { minute = 60 }", 48)
        assert (report["complete"], requests) == (True, 8)

    def test_prices_by_the_token_need_the_servers_counts(self, hearing):
        run, usage = hearing
        prices = "prices = { input = 1, audio_input = 2, output = 4 }"
        assert "does not report its tokens" in str(run(prices, 1)[0])
        usage.update(input_tokens=90, output_tokens=5, input_token_details={"audio_tokens": 80})
        report, requests = run(prices, 1)
        counted = requests - report["usage"]["recogniser"]["unpriced"]
        assert report["usage"]["recogniser"]["cost"] == pytest.approx(counted * 190e-6)
        assert (report["complete"], counted > 0) == (True, True)

    def test_gemini_speaks_for_a_cascade_at_the_price_of_its_tokens(self, server, tmp_path):
        sound = {"mimeType": "audio/wav", "data": b64encode(tone()).decode()}
        speech = {
            "candidates": [{"finishReason": "STOP", "content": {"parts": [{"inlineData": sound}]}}],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 90},
        }
        server.answer = lambda body: speech if "contents" in body else "Hello there."
        speak = f'model = "gemini:tts"\nbase_url = "{server.url}"\n{PRICES}'
        tables = f'[answer]\nmodel = "openai:m"\n{PRICES}[speak]\n{speak}'
        report = avdialog.run(
            "multi",
            toml(tmp_path / "c.toml", "cascade", tables),
            tmp_path / "run",
            data=write_items(tmp_path / "data", [dialogue(0)]),
            settings={**LIGHT, "input": "transcript"},
            max_cost=50,
        )
        assert report["usage"]["voice"]["cost"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("prices", "said"),
    [("{}", "needs a price: minute, characters"), ("{ input = 1 }", "input")],
)
def test_a_voice_takes_only_prices_that_can_be_counted(server, tmp_path, prices, said):
    from avdialog.models.registry import read_voice

    with pytest.raises(avdialog.InputError, match=said):
        read_voice(str(toml(tmp_path / "v.toml", "openai:tts", f"prices = {prices}")))
