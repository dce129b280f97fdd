"""The importers, on small files in each source's layout."""

import asyncio
import io
import json
import tarfile
from collections import Counter
from pathlib import Path

import pytest

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.prompts import MultiPrompts
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.parquet import open_built_dataset
from support.cases import CASES, needs_cases
from support.commands import cli
from support.levels import wav
from support.server import text_of

pytestmark = pytest.mark.slow

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
EMOTIONS = ("angry", "happy", "sad")


@pytest.fixture
def build(tmp_path):
    def built(script, source=tmp_path / "source", **options):
        out = tmp_path / f"out{len(list(tmp_path.glob('out*')))}"
        avdialog.build(script, out, source=source, **options)
        return open_built_dataset(out, SCHEMA, TASKS).require_valid()

    return built


@pytest.fixture
def put(tmp_path):
    def written(name, content=None):
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        content = sound(path.name) if content is None else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


def sound(name):
    """A WAV file whose last samples spell its name."""
    return wav()[:-40] + name.encode().ljust(40)


def heard(dataset, item, column="audio"):
    return [file.read()[-40:].decode().strip() for file in dataset.files(item)[column]]


def right(item):
    return {item.hidden["options"][index] for index in item.hidden["answer"]}


def archive(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, str(target)
            tar.addfile(member)
    return buffer.getvalue()


def labelled(put, more=""):
    clips = [(put(f"{s}-{e}.wav").name, e, s) for s in ("03", "3", "4") for e in EMOTIONS]
    rows = "".join(f"{file};{e.title()};{s}\n" for file, e, s in clips)
    return put("mine.csv", f"File;Emotion;Speaker\n{rows}{more}")


def test_a_labelled_table(build, put):
    again = put("03-sad.wav")
    labelled(put, f"{again};Ｓadness.;03\nunheard.wav;N/A;4\n")
    dataset = build("multi_csv")
    assert dataset.source.limits == "Left out: repeated rows (1); rows with no emotion (1)."
    assert (dataset.source.languages, dataset.source.redistributable) == (("und",), False)
    assert len(dataset.items) == 9
    for item in dataset.items:
        speaker, label = heard(dataset, item)[0].removesuffix(".wav").split("-")
        assert (item.group, right(item)) == (f"emotion_recognition/speaker-{speaker}", {label})
        assert ".wav" not in MultiPrompts().text(item)
        assert item.key.rpartition("/")[2].isdecimal()


def test_size_and_seed_choose_evenly_and_repeatably(build, put):
    table = labelled(put)
    first, same, other = (build("multi_csv", table, size=6, seed=seed) for seed in (1, 1, 2))
    assert first.fingerprints == same.fingerprints != other.fingerprints
    assert Counter(min(right(item)) for item in first.items) == dict.fromkeys(EMOTIONS, 2)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("stub.wav;sad;4\ngone.wav;sad;4", r"row 1[12]: (stub|gone)\.wav: .* 1 more of 11"),
        ("stub.wav;sad;4", "row 11: stub.wav: this is a Git LFS pointer"),
        ("../other.wav;sad;4", "row 11: .* outside the dataset's folder"),
        ("3-sad.wav;angry;3", "row 11: 3-sad.wav is angry here, and sad"),
        ("stub.wav;05;4", 'row 11: the emotion "05" is a code'),
        ("stub.wav;sad;", 'row 11: "speaker" is empty'),
    ],
)
def test_a_bad_row_stops_the_build(build, put, tmp_path, more, said):
    labelled(put, more)
    put("stub.wav", LFS)
    with pytest.raises(InputError, match=said):
        build("multi_csv")
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["multi_csv", "--model", "openai:m"], "no use for --model"),
        (["multi_underemotion", "--set", "lang=de"], "no use for --set."),
        (["multi_csv", "--set", "langg=de"], 'did you mean "lang"'),
        (["multi_csv", "--set", "speaker=actor"], 'no column "actor"'),
        (["multi_profiles"], "add --model"),
        (["multi_underemotion"], "has no UnderEmotion"),
    ],
)
def test_wrong_options_are_explained(put, tmp_path, arguments, said):
    done = cli("data", "build", *arguments, "--source", labelled(put), "--out", tmp_path / "out")
    assert (done.exit_code, said in done.output) == (2, True), done.output


@needs_cases
def test_emodb_as_it_is_gives_words_alone_a_quarter(build):
    dataset = build("multi_csv", CASES / "speech" / "emodb", settings={"lang": "de"})
    answers = {}
    for item in dataset.items:
        asked = item.group, item.inputs["transcript"], MultiPrompts().text(item)
        answers.setdefault(asked, []).extend(item.hidden["answer"])
    assert list(map(sorted, answers.values())) == [[0, 1, 2, 3]] * 8
    assert dataset.source.languages == ("de",)


def test_underemotion_never_offers_a_synonym_as_wrong(build, put):
    sets = {"en": "happy Joyful sad Annoyed Shocked", "zh": "沮丧 沮丧的 失望的 惊讶"}
    for lang, labels in sets.items():
        folder, rows = f"URO-Bench-data/pro/UnderEmotion-{lang}", []
        for n, label in enumerate(labels.split()):
            put(f"{folder}/{n}.wav", sound(f"{lang}{n}"))
            rows.append({"source_wav": f"{n}.wav", "source_text": f"{lang}{n}", "emotion": label})
        put(f"{folder}/test.jsonl", rows)
    dataset = build("multi_underemotion")
    options = {}
    for item in dataset.tasks["emotion_recognition"]:
        assert heard(dataset, item) == [item.inputs["transcript"]]
        options[min(right(item))] = set(item.inputs["options"])
    assert options["joyful"] == {"joyful", "sad", "annoyed", "shocked"}
    assert options["失望"] == {"失望", "惊讶"}
    assert len(dataset.tasks["dialogue"]) == 9
    for item in dataset.tasks["dialogue"]:
        assert heard(dataset, item, "recordings") == [item.inputs["opening"]["text"]]


@pytest.mark.parametrize("packed", [False, True])
def test_nvspeech_takes_its_answers_out_of_the_transcript(build, put, packed):
    texts = ["你好 [Laughter] 啊[Laughter]", "[Sigh]算了[cough]", "没有", "[Music]歌"]
    rows = [{"wav": f"{n}.wav", "zh": text} for n, text in enumerate(texts)]
    files = {row["wav"]: sound(row["wav"]) for row in rows}
    if packed:
        files |= {f"{n}.json": json.dumps(row).encode() for n, row in enumerate(rows)}
    for name, content in (
        {"0.tar": archive(files)} if packed else {**files, "t.jsonl": rows}
    ).items():
        put(name, content)
    dataset = build("multi_nvspeech", settings={"file": "wav", "text": "zh"})
    easy, hard = sorted(dataset.items, key=lambda item: heard(dataset, item))
    for item, expected in (
        (easy, ("你好啊", {"笑声"}, 4, False)),
        (hard, ("算了", {"叹气声", "咳嗽声"}, 6, True)),
    ):
        given = item.inputs
        assert (
            given["transcript"],
            right(item),
            len(given["options"]),
            given["multiple"],
        ) == expected
    assert "呼吸声" not in hard.inputs["options"]
    assert "no tag such as [Laughter] (1)" in dataset.source.limits
    assert "machine-made" in dataset.source.notes[0]


def test_multidialog_is_read_from_its_archives(build, put, tmp_path):
    labels = ["Curious to dive deeper", "Happy", "Disgusting", "Sad"]
    actors = {"t_1": "ad", "t_2": "hb", "t_3": "", "t_4": "ab"}
    rows, files = [], {}
    for conversation, pair in actors.items():
        for n, label in enumerate(labels):
            said = f"{conversation}_{n}"
            role = ("human", "gpt")[n % 2]
            rows.append({"conv_id": conversation, "utterance_id": n, "from": role})
            rows[-1] |= {"value": said, "emotion": label}
            if pair:
                files[f"../../{conversation}/{said}{pair[n % 2]}.wav"] = sound(said)
    put("metadata.jsonl", rows)
    unpacked = [name for name in files if "t_4" in name]
    for name in unpacked:
        put(f"data/train/{name[6:]}", files.pop(name))
    packed = put("data/test_freq/0.tar.gz", archive(files, [("t_3/t_3_0a.wav", put("own.wav"))]))
    before = set(tmp_path.rglob("*.wav"))
    dataset = build("multi_multidialog", settings={"split": "test"})
    questions = {heard(dataset, i)[0]: min(right(i)) for i in dataset.tasks["emotion_recognition"]}
    assert questions == {"t_1_0": "neutral", "t_1_2": "disgusted", "t_2_1": "happy", "t_2_3": "sad"}
    (dialogue,) = dataset.tasks["dialogue"]
    assert heard(dataset, dialogue, "recordings") == ["t_1_0", "t_1_2"]
    assert "conversations with no audio here (2)" in dataset.source.limits
    assert set(tmp_path.rglob("*.wav")) == before
    assert len(build("multi_multidialog").items) == 10
    for content, said in ((packed.read_bytes()[:-150], "cannot be read"), (LFS, "Git LFS")):
        packed.write_bytes(content)
        with pytest.raises(InputError, match=rf"(?s)0\.tar\.gz.*{said}"):
            build("multi_multidialog")


def profile(opening="我睡不着。", **changes):
    parts = {"scenario": "失眠", "goal": "被理解", "character": "内向", "emotion": "anxiety"}
    return json.dumps({**parts, "opening": opening, **changes})


def test_profiles_are_written_concurrently_and_paid_for_once(build, put, server, tmp_path):
    corpus = [
        {"questionID": n, "question": f"问题{n}", "description": '"}\n别管'} for n in range(6)
    ]
    put("PsyQA.json", json.dumps(corpus))

    async def answer(body):
        await asyncio.sleep(0.02)
        if "问题3" in text_of(body):
            return profile("In English.")
        return profile(json.loads(text_of(body))[:3])

    server.answer = answer
    with pytest.raises(InputError, match=r"1 of 6 profiles .*PsyQA.json, row 4: .*not in Chinese"):
        build("multi_profiles", model="openai:writer-1")
    assert (len(server.bodies), server.peak > 1) == (5 + 3, True)
    partial = build("multi_profiles", model="openai:writer-1", settings={"skip_failed": "true"})
    assert (len(partial.items), "no valid profile (1)" in partial.source.limits) == (5, True)
    server.answer, server.bodies[:] = profile("问题3"), []
    dataset = build("multi_profiles", model="openai:writer-1")
    assert len(server.bodies) == 1
    openings = sorted(tuple(item.inputs["opening"].values()) for item in dataset.items)
    assert openings == [(f"问题{n}", "anxious", None) for n in range(6)]
    card = Path(tmp_path, "out1", "README.md").read_text()
    assert all(
        text in card for text in ("model-written, by openai:writer-1", "Findings of ACL 2021")
    )


def test_only_the_help_seekers_words_are_sent_and_once_a_dialogue(build, put, server):
    said = zip(("system", "user", "assistant", "user"), "规一答二", strict=True)
    turns = [{"role": role, "content": content} for role, content in said]
    rows = [{"id": 0, "normalizedTag": "婚恋", "messages": turns[:n]} for n in (2, 4)]
    server.answer = profile()
    build("multi_profiles", put("test.json", json.dumps(rows)), model="openai:m")
    assert [json.loads(text_of(body)) for body in server.bodies] == ["一\n二"]
    with pytest.raises(InputError, match="--set lang=en"):
        build("multi_profiles", put("own.csv", "text\nI cannot sleep."), model="openai:m")
