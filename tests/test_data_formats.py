"""The data of a benchmark that writes `question`: tables, and layouts of the user's own."""

import json
import shutil
from contextlib import chdir

import datasets
import pyarrow as pa
import pytest

import avdialog
from avdialog.benchmarks.registry import load_benchmark_file, make_benchmark
from avdialog.catalog.loader import open_data
from avdialog.leaderboard.board import open_board
from support.boards import submitted
from support.commands import cli, journal
from support.dialogues import write_items
from support.hub_repo import Site
from support.levels import jpeg
from support.media import babble, numbered_video

BENCHMARK = """
import avdialog

class Lines(avdialog.DataFormat):
    def rows(self, path):
        for line in (path if path.is_file() else path / "list.txt").read_text().splitlines():
            audio, answer = line.split()
            yield {"audio": audio, "answer": answer}

class Verdict(avdialog.Output):
    size: int

class Listener(avdialog.Assessor):
    role, Output = "length", Verdict

    def measure(self, response):
        return Verdict(size=len(response.media[0].file.read()))

class Words(avdialog.Benchmark):
    name, tasks = "words", ("word",)

    def question(self, row):
        media = {kind: row.get(kind) for kind in ("audio", "image", "video")}
        return avdialog.Question("Which word?", row["answer"], guesses=["007"], **media)

    def score(self, task, answer, reply):
        return reply == answer
"""
ANSWERS = ["007", "None", "007"]
SOUNDS = [babble(seed, 0.2).wav() for seed in range(3)]


@pytest.fixture
def words(tmp_path):
    (tmp_path / "words.py").write_text(BENCHMARK)
    return tmp_path / "words.py"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data" / "clips").mkdir(parents=True)
    for number, sound in enumerate(SOUNDS):
        (tmp_path / "data" / "clips" / f"{number}.wav").write_bytes(sound)
    return tmp_path / "data"


def with_media(answers=ANSWERS, **columns):
    """A table whose `columns` are each a feature and its cells, stored without encoding them."""
    features = datasets.Features(
        answer=datasets.Value("string"), **{name: kind for name, (kind, _) in columns.items()}
    )
    cells = {"answer": answers, **{name: cells for name, (_, cells) in columns.items()}}
    return datasets.Dataset(pa.Table.from_pydict(cells, features.arrow_schema))


def embedded():
    # Files that `datasets` embeds often share a name, or have none.
    names = ["a.wav", "a.wav", None]
    cells = [{"bytes": sound, "path": name} for sound, name in zip(SOUNDS, names, strict=True)]
    return with_media(audio=(datasets.Audio(), cells))


def with_paths():
    paths = [f"clips/{number}.wav" for number in range(3)]
    return datasets.Dataset.from_dict({"answer": ANSWERS, "audio": paths})


def save(form, folder):
    path = folder / form
    match form:
        case "paths.csv":
            with_paths().to_csv(path)
        case "paths.jsonl":
            with_paths().to_json(path)
        case "paths.json":
            with_paths().to_json(path, lines=False)
        case "paths.parquet":
            with_paths().to_parquet(path)
        case "cast.parquet":
            with chdir(folder):  # `datasets` looks at the files
                with_paths().cast_column("audio", datasets.Audio()).to_parquet(path)
        case "embedded.parquet":
            embedded().to_parquet(path, batch_size=2)
        case "saved":
            embedded().save_to_disk(path, num_shards=2)
        case "one_split":
            datasets.DatasetDict(dev=embedded()).save_to_disk(path)
        case "splits":
            datasets.DatasetDict(train=embedded().take(1), test=embedded()).save_to_disk(path)
    return path


def opened(file, data, **options):
    return open_data(make_benchmark(load_benchmark_file(file)), data, None, **options)


def contents(dataset, column="audio"):
    return [[file.read() for file in dataset.files(item)[column]] for item in dataset.items]


def assert_whole(dataset):
    assert [item.key for item in dataset.items] == ["word/0", "word/1", "word/2"]
    assert [item.hidden["answer"] for item in dataset.items] == ANSWERS
    assert contents(dataset) == [[sound] for sound in SOUNDS]


@pytest.mark.parametrize(
    "form",
    [
        *("paths.csv", "paths.jsonl", "paths.json", "paths.parquet", "cast.parquet"),
        *("embedded.parquet", "saved", "one_split", "splits"),
    ],
)
def test_each_form_of_table_gives_its_rows_and_media(words, folder, form):
    assert_whole(opened(words, save(form, folder)))


def test_the_same_rows_have_one_fingerprint_in_any_form(words, folder):
    def fingerprints(*forms):
        return {opened(words, save(form, folder)).fingerprints["word"] for form in forms}

    rows = [{"id": number, "task": "word", **row} for number, row in enumerate(with_paths())]
    layout = opened(words, write_items(folder, rows)).fingerprints["word"]
    assert fingerprints("paths.csv", "paths.json", "paths.parquet") == {layout}
    assert len(fingerprints("embedded.parquet", "saved", "splits")) == 1


@pytest.mark.parametrize("form", ["rows.parquet", "saved"])
def test_images_videos_lists_and_nulls(words, tmp_path, form):
    film = numbered_video(tmp_path / "a.mp4", count=4).read_bytes()
    clips = [{"bytes": sound, "path": None} for sound in SOUNDS]
    table = with_media(
        audio=(datasets.List(datasets.Audio()), [clips[:2], [], clips[2:]]),
        image=(datasets.Image(), [None, {"bytes": jpeg(), "path": "a.jpg"}, None]),
        video=(datasets.Video(), [{"bytes": film, "path": "a.mp4"}, None, None]),
    )
    (table.save_to_disk if form == "saved" else table.to_parquet)(tmp_path / form)
    dataset = opened(words, tmp_path / form)
    assert contents(dataset) == [SOUNDS[:2], [], SOUNDS[2:]]
    assert contents(dataset, "image") == [[], [jpeg()], []]
    assert contents(dataset, "video") == [[film], [], []]
    assert cli("data", "check", tmp_path / form, "--benchmark", words).exit_code == 0


@pytest.mark.parametrize("form", ["rows.parquet", "saved"])
def test_media_within_a_struct_and_a_json_column(words, tmp_path, form):
    turn = {"text": datasets.Value("string"), "clip": datasets.Audio()}
    turns = [[{"text": "hi", "clip": {"bytes": sound, "path": None}}] for sound in SOUNDS]
    table = with_media(turns=(datasets.List(turn), turns), more=(datasets.Json(), ['{"a": 1}'] * 3))
    (table.save_to_disk if form == "saved" else table.to_parquet)(tmp_path / form)
    load_benchmark_file(words).question = lambda self, row: avdialog.Question(
        row["turns"][0]["text"], row["more"], audio=row["turns"][0]["clip"]
    )
    dataset = opened(words, tmp_path / form)
    assert contents(dataset) == [[sound] for sound in SOUNDS]
    assert dataset.items[0].hidden["answer"] == {"a": 1}


@pytest.mark.parametrize("form", ["rows.parquet", "saved"])
def test_embedded_media_is_not_held_in_memory(words, tmp_path, form):
    cells = [{"bytes": bytes([number]) * 2**20, "path": None} for number in range(32)]
    table = with_media(["a"] * 32, audio=(datasets.Audio(), cells))
    (table.save_to_disk if form == "saved" else table.to_parquet)(tmp_path / form)
    before = pa.total_allocated_bytes()
    dataset = opened(words, tmp_path / form)
    assert contents(dataset) == [[cell["bytes"]] for cell in cells]
    assert pa.total_allocated_bytes() - before < 2**20


def test_damaged_media_fails_only_when_it_is_read(words, folder):
    path = folder / "rows.parquet"
    embedded().to_parquet(path)
    chunk = pa.parquet.read_metadata(path).row_group(0).column(1)
    assert chunk.path_in_schema == "audio.bytes"
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        file.write(b"\xff" * 64)
    assert len(opened(words, path).items) == 3
    checked = cli("data", "check", path, "--benchmark", words)
    assert 'row 1 (id "0"): audio/0/a.wav: cannot be read from rows.parquet' in checked.stdout


@pytest.mark.parametrize("is_cast", [False, True])
def test_a_path_outside_the_folder_is_refused(words, folder, tmp_path, is_cast):
    (tmp_path / "other.wav").write_bytes(SOUNDS[0])
    paths = ["../other.wav", str(tmp_path / "other.wav"), str(folder / "clips" / "0.wav")]
    table = datasets.Dataset.from_dict({"answer": ANSWERS, "audio": paths})
    table = table.cast_column("audio", datasets.Audio()) if is_cast else table
    with chdir(folder):
        table.to_parquet("rows.parquet")
    checked = cli("data", "check", folder / "rows.parquet", "--benchmark", words).stdout
    assert (checked.count("outside the dataset's folder"), "Errors: 2." in checked) == (2, True)


def test_a_spreadsheets_csv(words, folder):
    text = "My words\n\nID;Answer;Audio\n7.0;NA;clips\\0.wav\n008;1.50;\n"
    (folder / "rows.csv").write_text(text, encoding="utf-16")
    load_benchmark_file(words).question = lambda self, row: avdialog.Question(
        "Which?", row["Answer"], audio=row.get("Audio")
    )
    dataset = opened(words, folder / "rows.csv")
    answers = {item.key: item.hidden["answer"] for item in dataset.items}
    assert (answers, contents(dataset)) == ({"word/7": "NA", "word/008": "1.50"}, [SOUNDS[:1], []])
    assert dataset.where(dataset.items[1]).endswith('rows.csv, row 5 (id "008")')


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "id,answer\n1,a\n,b\n", r'a.csv, row 3: "id" is missing'),
        ("a.csv", "id,answer\n1,a\n1,b\n", "row 2 has the same id"),
        ("a.csv", "task,answer\nwrod,a\n", 'unknown task "wrod"'),
        ("a.csv", "id,label\n1,a\n", r"KeyError: 'answer' \(words.py, line"),
        ("a.csv", "id,answer\n", "has no items"),
        ("a.jsonl", '{"answer": 1}\n{"id": 0, "answer": 1}', "the first row has none"),
        ("a.jsonl", '{"id": 1, "answer": 1}\n{"answer": 1}', r'row 2: "id" is missing'),
        ("a.json", "[1]", "row 1: it is not an object"),
        ("a.parquet", "version https://git-lfs", "a.parquet cannot be read"),
        ("absent.csv", None, "absent.csv: no such file"),
        (".", None, "neither a built dataset nor a folder with items.jsonl"),
    ],
)
def test_a_faulty_table_is_refused_with_its_place(words, tmp_path, name, text, cause):
    (tmp_path / "data").mkdir()
    if text:
        (tmp_path / "data" / name).write_text(text)
    with pytest.raises(avdialog.InputError, match=cause):
        opened(words, tmp_path / "data" / name)


def test_several_tasks_need_a_column(words, folder):
    words.write_text(BENCHMARK.replace('("word",)', '("word", "name")'))
    with pytest.raises(avdialog.InputError, match='"task" is missing'):
        opened(words, save("paths.csv", folder))
    with_paths().add_column("task", ["word", "name", "word"]).to_csv(folder / "tasks.csv")
    dataset = open_data(make_benchmark("words"), folder / "tasks.csv", "word")
    assert [item.key for item in dataset.items] == ["word/0", "word/2"]


def test_splits_without_test_are_listed(words, tmp_path):
    datasets.DatasetDict(train=embedded(), dev=embedded()).save_to_disk(tmp_path / "saved")
    with pytest.raises(avdialog.InputError, match='the splits train, dev, and none is "test"'):
        opened(words, tmp_path / "saved")
    assert_whole(opened(words, tmp_path / "saved" / "dev"))


@pytest.mark.parametrize("form", ["shards", "card", "csv", "audio folder"])
def test_a_hub_dataset(words, folder, hub, form):
    if form == "shards":
        shutil.rmtree(folder / "clips")
        embedded().take(1).to_parquet(folder / "data" / "train-00000-of-00001.parquet")
        embedded().take(2).to_parquet(folder / "data" / "test-00000-of-00002.parquet")
        embedded().skip(2).to_parquet(folder / "data" / "test-00001-of-00002.parquet")
    elif form == "card":
        card = "---\nconfigs:\n- config_name: default\n  data_files: paths.jsonl\n---\n"
        (save("paths.jsonl", folder).parent / "README.md").write_text(card)
    elif form == "csv":
        with_paths().to_csv(folder / "test.csv")
    else:
        with_paths().rename_column("audio", "file_name").to_json(folder / "metadata.jsonl")
    paths = filter(lambda path: path.is_file(), folder.rglob("*"))
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    Site(hub).create("owner/words", files=files)
    to_score = opened(words, "owner/words", media=False)
    dataset = opened(words, "owner/words")
    assert_whole(dataset)
    assert dataset.fingerprints == to_score.fingerprints
    assert cli("data", "check", "owner/words", "--benchmark", words).exit_code == 0


def test_a_card_may_not_name_a_file_outside_its_folder(words, folder, tmp_path):
    with_paths().to_csv(tmp_path / "other.csv")
    card = f"---\nconfigs:\n- config_name: default\n  data_files: {tmp_path}/other.csv\n---\n"
    (folder / "README.md").write_text(card)
    with pytest.raises(avdialog.InputError, match="outside the folder"):
        opened(words, folder)


def with_own_layout(words, folder):
    words.write_text(BENCHMARK + "\n    data_format = Lines()\n")
    lines = [f"clips/{number}.wav {answer}\n" for number, answer in enumerate(ANSWERS)]
    (folder / "list.txt").write_text("".join(lines))
    return folder


def test_a_layout_of_ones_own_is_a_folder_or_a_file(words, folder):
    assert_whole(opened(words, with_own_layout(words, folder)))
    assert_whole(opened(words, folder / "list.txt"))


def test_an_exception_in_rows_is_reported_with_its_line(words, folder):
    (with_own_layout(words, folder) / "list.txt").write_text("clips/0.wav a\nb\n")
    checked = cli("data", "check", folder, "--benchmark", words)
    assert (checked.exit_code, "Items: 1. Errors: 1." in checked.stdout) == (2, True)
    assert "rows() raised ValueError" in checked.stdout
    assert "(words.py, line 7)" in checked.stdout


@pytest.mark.parametrize("form", ["paths.csv", "embedded.parquet", "splits", "own"])
def test_every_command_takes_such_data(words, folder, server, tmp_path, form):
    judged = 'avdialog.Task("word", assessors=[Listener()])'
    data = with_own_layout(words, folder) if form == "own" else save(form, folder)
    words.write_text(words.read_text().replace('("word",)', f"({judged},)"))
    run, named = tmp_path / "run", ("--benchmark", words)

    def succeeds(*arguments):
        done = cli(*arguments)
        assert done.exit_code == 0, done.output
        return done.stdout

    server.answer = lambda body: "007"
    start = "run", words, "--data", data, "--model", "openai:m", "--out", run
    succeeds(*start, "--limit", 1)
    overall = json.loads(succeeds(*start, "--json"))["summary"]["overall"]
    assert (round(overall), len(server.bodies)) == (67, 3)
    shutil.rmtree(run / "verdicts")
    succeeds("judge", run, *named)
    assert len(journal(next((run / "verdicts").iterdir()))) == 3
    succeeds("report", run, "--html", tmp_path / "report" / "index.html", *named)
    succeeds("data", "check", data, *named)
    succeeds("data", "show", data, "--out", tmp_path / "shown", *named)
    for page in ("report", "shown"):
        assert (tmp_path / page / "index.html").read_text().count('.wav"') == 3
    (tmp_path / "replies.jsonl").write_text('{"id": 1, "reply": "None"}')
    assert avdialog.score(words, data, tmp_path / "replies.jsonl")["tasks"]["word"]["missing"] == 2
    succeeds("data", "build", "words", "--source", data, "--out", tmp_path / "built", *named)
    built = opened(words, tmp_path / "built")
    assert_whole(built)
    assert built.fingerprints == opened(words, data).fingerprints
    submitted(run, tmp_path / "results")
    (entry,) = open_board(tmp_path / "results", [data]).entries("words")
    assert (entry.complete, round(entry.scores["overall"].value)) == (True, 67)


def test_a_table_finds_its_benchmark_or_says_how_to_name_it(words, folder):
    table = save("paths.csv", folder)

    def define(name, column):
        def question(self, row):
            return avdialog.Question("Which?", row[column])

        members = {"name": name, "tasks": ("a",), "question": question, "score": print}
        return type(name, (avdialog.Benchmark,), members)

    assert "--benchmark FILE.py" in cli("data", "check", table).output
    define("unfit", "absent")
    assert "--benchmark FILE.py" in cli("data", "check", table).output
    define("first", "answer")
    assert cli("data", "check", table).exit_code == 0
    define("second", "answer")
    output = " ".join(cli("data", "check", table).output.split())
    assert ("first and second" in output, "data build NAME --source" in output) == (True, True)
    assert cli("data", "check", table, "--benchmark", words).exit_code == 0


def test_our_benchmarks_take_no_table(folder):
    with pytest.raises(avdialog.InputError, match="is a file"):
        open_data(make_benchmark("multi"), save("paths.csv", folder), None)
