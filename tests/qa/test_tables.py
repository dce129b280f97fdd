"""Reading any table: its columns, options, answers and media."""

import csv
import json
import os
import re
import shlex

import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.benchmarks.qa.cells import as_list
from support.commands import cli, process
from support.levels import jpeg
from support.tables import (
    ANIMALS,
    animal_rows,
    asked,
    media_of,
    opened,
    sound,
    write_files,
    write_rows,
)

CLEAN = "id,question,a,b,c,answer\n007,Who?,None,NA,007,007\n8,What?,null,1.50,nan,1.50\n"


def labels(dataset):
    return [(i.inputs["options"], i.hidden["right"][0]) for i in dataset.items]


def refusal(data, **settings):
    with pytest.raises(avdialog.InputError) as raised:
        opened(data, **settings)
    return str(raised.value)


def suggested(message):
    words = shlex.split(next(line for line in message.splitlines() if "--set" in line))
    return dict(word.split("=", 1) for word in words if "=" in word)


def embedded(rows, **columns):
    table = datasets.Dataset.from_list(rows)
    for name, (feature, cells) in columns.items():
        table = table.add_column(name, cells).cast_column(name, feature)
    return table


def clips(count, path=lambda n: f"{n}.wav"):
    return datasets.Audio(), [{"bytes": sound(n), "path": path(n)} for n in range(count)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        "\ufeffMy quiz, second draft\n\n" + CLEAN.replace("question", " Question ") + ",,,,,\n",
        "sep=;\n" + CLEAN.replace(",", ";").replace("id;", "ID;"),
    ],
)
def test_a_saved_csv_file_is_read_as_the_clean_one_and_its_options_stay_text(tmp_path, text):
    write_files(tmp_path, {"clean.csv": CLEAN.encode(), "saved.csv": text.encode()})
    clean, saved = (opened(tmp_path / n, choices="a,b,c") for n in ("clean.csv", "saved.csv"))
    assert labels(clean) == [(["None", "NA", "007"], 2), (["null", "1.50", "nan"], 1)]
    assert (saved.fingerprints, saved.items[0].key) == (clean.fingerprints, "qa/007")


@pytest.mark.parametrize("save", ["to_csv", "to_json", "to_parquet", "save_to_disk"])
def test_every_form_that_datasets_saves_gives_the_same_items(tmp_path, save):
    rows = animal_rows()
    rows[0]["choices"] = ["a dog", 'it\'s a "cat"', "None"]
    path = tmp_path / {"to_csv": "q.csv", "to_json": "q.json", "to_parquet": "q.parquet"}.get(
        save, "q"
    )
    getattr(datasets.Dataset.from_list(rows), save)(str(path))
    assert opened(path).fingerprints == opened(write_rows(tmp_path / "q.jsonl", rows)).fingerprints


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"]), max_size=12), max_size=6))
def test_a_list_that_is_spelt_in_a_cell_is_read_back(texts):
    for spelt in (json.dumps(texts), json.dumps(texts, ensure_ascii=False), repr(texts)):
        assert as_list(spelt) == texts


@pytest.mark.parametrize("answer", ["a cat", "A Cat.", "B", "b", "(B)", "B. a cat", ["B"]])
@pytest.mark.parametrize(
    "choices",
    [
        ANIMALS,
        [f"({n}) {t}" for n, t in zip("ABC", ANIMALS, strict=True)],
        "A. a dog\nB.a cat\nC. a crow",
        dict(zip("ABC", ANIMALS, strict=True)),
        [*ANIMALS, "", None],
    ],
)
def test_an_answer_is_a_text_or_a_letter(tmp_path, choices, answer):
    rows = [{"question": "Who?", "options": choices, "answer": answer}]
    assert labels(opened(write_rows(tmp_path / "q.jsonl", rows))) == [(ANIMALS, 1)]


@pytest.mark.parametrize(("other", "right"), [("a cat", 2), ("B", 3)])
def test_an_answer_that_is_both_is_read_as_the_others_are(tmp_path, other, right):
    chords = {"question": "Which?", "choices": ["G", "A#", "D", "E"], "answer": "D"}
    file = write_rows(tmp_path / "q.jsonl", [chords, animal_rows(1)[0] | {"answer": other}])
    assert labels(opened(file))[0][1] == right
    assert suggested(refusal(write_rows(file, [chords]))) == {"answer_as": "letter"}
    assert labels(opened(file, answer_as="text"))[0][1] == 2


def test_an_index_needs_its_base(tmp_path):
    file = write_rows(tmp_path / "q.jsonl", animal_rows(3, answer=lambda n: n + 1))
    assert suggested(refusal(file)) == {"answer_base": "1"}
    assert [right for _, right in labels(opened(file, answer_base="1"))] == [0, 1, 2]
    assert 'row 3 (id "2"): its answer is "3"' in refusal(file, answer_base="0")


def test_a_number_beside_numbers_in_text_may_be_an_index(tmp_path):
    row = {"question": "How many?", "choices": ["2", "4", "3"], "answer": 2}
    assert "answer_as=text" in refusal(write_rows(tmp_path / "q.jsonl", [row]))
    numbers = write_rows(tmp_path / "q.jsonl", [row | {"choices": [2, 4, 3]}])
    assert labels(opened(numbers)) == [(["2", "4", "3"], 0)]


def test_missing_columns_are_listed_with_the_settings_that_work(tmp_path):
    row = {"The Question": "Who?", "opt1": "a", "opt2": "b", "gold": 0, "clip": "a.wav", "x": 1}
    file = write_rows(tmp_path / "q.jsonl", [row])
    message = refusal(file)
    assert "Its columns are: The Question, opt1, opt2, gold, clip, x." in message
    [item] = opened(file, **suggested(message)).items
    assert dict(item.inputs, prompt=item.inputs["prompt"]) == {
        "prompt": "Who?", "options": ["a", "b"], "video": [], "image": [], "audio": ["a.wav"],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("more", "settings", "guess"),
    [
        ({"options": lambda n: ANIMALS}, {}, {"choices": "choices"}),
        ({"wav": lambda n: "a.wav"}, {}, {"audio": "wav"}),
        ({}, {"question": "qestion"}, {"question": "question"}),
        ({"kind": str}, {"by": "kinds"}, {"by": "kind"}),
    ],
)
def test_an_unclear_column_is_never_guessed(tmp_path, more, settings, guess):
    file = write_rows(tmp_path / "q.jsonl", animal_rows(**more))
    assert suggested(refusal(file, **settings)) == guess


def test_the_shape_of_mmsu(tmp_path):
    rows = [
        {"question": "Q?", "choice_a": "up", "choice_b": "down", "choice_c": c, "choice_d": d}
        | {"answer_gt": "down"}
        for c, d in (("", None), ("flat", "none"))
    ]
    (tmp_path / "data").mkdir()
    embedded(rows, audio=clips(2)).to_parquet(tmp_path / "data" / "train-00000-of-00001.parquet")
    settings = suggested(refusal(tmp_path))
    assert settings == {"answer": "answer_gt", "choices": "choice_a,choice_b,choice_c,choice_d"}
    dataset = opened(tmp_path, split="train", **settings)
    assert labels(dataset) == [(["up", "down"], 1), (["up", "down", "flat", "none"], 1)]
    assert media_of(dataset) == [sound(0), sound(1)]


def test_the_shape_of_av_speakerbench(tmp_path, capsys):
    write_files(tmp_path, {"av/1.mp4": b"both", "audio/1.wav": b"sound"})
    with (tmp_path / "test.csv").open("w") as file:
        csv.writer(file).writerows(
            [
                ["question", "choices", "answer", "audio_path", "audio_visual_path"],
                ["Who?", repr(["A. He's left", "B. She"]), "B", "audio/1.wav", "av/1.mp4"],
            ]
        )
    dataset = opened(tmp_path, video="audio_visual_path")
    assert labels(dataset) == [(["He's left", "She"], 1)]
    assert (media_of(dataset, "video"), media_of(dataset)) == ([b"both"], [])
    assert '"audio_path" is not sent' in capsys.readouterr().err


def test_the_shape_of_omnibench_keeps_its_stand_ins_from_the_model(tmp_path):
    rows = [{"the question": "Who?", "options": ANIMALS, "answer": "a cat", "task type": "x"}]
    rows[0] |= {"audio content": "SECRET miaow", "image content": "SECRET cat"}
    picture = datasets.Image(), [{"bytes": jpeg(), "path": None}]
    embedded(rows, audio=clips(1), image=picture).to_parquet(tmp_path / "q.parquet")
    dataset = opened(tmp_path / "q.parquet", question="the question", by="task type")
    assert (media_of(dataset, "image"), media_of(dataset)) == ([jpeg()], [sound(0)])
    assert "SECRET" not in dataset.items[0].to_json()
    assert asked(dataset, "qa", dataset.items[0]).startswith(
        "Who?\nA. a dog\nB. a cat\nC. a crow\n"
    )


def test_a_class_label_is_the_options_of_one_question(tmp_path):
    label = datasets.ClassLabel(names=["calm", "angry"]), [1, 0]
    embedded([{"n": 1}] * 2, audio=clips(2), label=label).save_to_disk(tmp_path / "saved")
    assert suggested(refusal(tmp_path / "saved"))["answer"] == "label"
    dataset = opened(tmp_path / "saved", question="How do they sound?", answer="label", by="label")
    assert labels(dataset) == [(["calm", "angry"], 1), (["calm", "angry"], 0)]
    assert dataset.items[0].hidden["by"] == {"label": ["angry"]}


def test_a_folder_of_sounds_is_labelled_by_its_subfolders(tmp_path):
    names = ["test/dog/1.wav", "test/rain/1.wav", "train/dog/1.wav"]
    write_files(tmp_path, {name: sound(n) for n, name in enumerate(names)})
    dataset = opened(tmp_path, question="What is it?", answer="label")
    assert labels(dataset) == [(["dog", "rain"], 0), (["dog", "rain"], 1)]
    assert media_of(dataset) == [sound(0), sound(1)]


def test_a_folder_of_sounds_with_metadata_keeps_its_options_as_text(tmp_path):
    table = b"file_name,question,a,b,answer\n1.wav,Who?,NA,007,007\n"
    write_files(tmp_path, {"test/metadata.csv": table, "test/1.wav": sound(1), "1.wav": sound(2)})
    dataset = opened(tmp_path, choices="a,b")
    assert (labels(dataset), media_of(dataset)) == ([(["NA", "007"], 1)], [sound(1)])


def test_bare_bytes_and_arrays_of_samples_are_media(tmp_path):
    rows = animal_rows(1, clip=sound, audio=lambda n: {"array": [0.5] * 80, "sampling_rate": 8000})
    datasets.Dataset.from_list(rows).to_parquet(tmp_path / "q.parquet")
    samples, clip = media_of(opened(tmp_path / "q.parquet", audio="audio,clip"))
    assert (clip, np.frombuffer(samples[44:], "<i2").tolist()) == (sound(0), [16384] * 80)


def test_configs_and_splits_are_chosen_or_listed(tmp_path):
    for name, count in (("en/dev", 1), ("en/extra", 2), ("zh/dev", 3)):
        write_rows(tmp_path / f"{name}.jsonl", animal_rows(count))
    splits = "[{split: dev, path: en/dev.jsonl}, {split: extra, path: en/extra.jsonl}]"
    configs = f"[{{config_name: en, data_files: {splits}}}, {{config_name: zh, data_dir: zh}}]"
    (tmp_path / "README.md").write_text(f"---\nconfigs: {configs}\n---\n")
    assert "configs en, zh.\nFix: add --set config=en." in refusal(tmp_path)
    assert "splits dev, extra" in refusal(tmp_path, config="en")
    sizes = [("en", "extra", 2), ("en", "*", 3), ("zh", None, 3)]
    assert [len(opened(tmp_path, config=c, split=s).items) for c, s, _ in sizes] == [2, 3, 3]


def test_rows_that_share_media_share_a_group(tmp_path):
    pairs = [("a", "x"), ("b", "y"), ("c", "x"), ("c", "z"), ("d", "w")]
    rows = animal_rows(5, audio=lambda n: ["intro.wav", f"{pairs[n][0]}.wav"])
    rows = [row | {"image": f"{pair[1]}.png"} for row, pair in zip(rows, pairs, strict=True)]
    groups = [item.group for item in opened(write_rows(tmp_path / "q.jsonl", rows)).items]
    assert groups == ["qa/0", "qa/1", "qa/0", "qa/0", "qa/4"]


@pytest.mark.parametrize(
    ("path", "groups"),
    [(lambda n: f"{n // 2}.wav", 2), (lambda n: "a.wav", 4), (lambda n: None, 4)],
)
def test_embedded_media_is_shared_by_its_stored_path(tmp_path, path, groups):
    embedded(animal_rows(4), audio=clips(4, path)).to_parquet(tmp_path / "q.parquet")
    assert len({item.group for item in opened(tmp_path / "q.parquet").items}) == groups


def test_check_lists_every_fault_and_only_warns_of_oddities(tmp_path):
    rows = animal_rows(6, clip=lambda n: f"{n}.wav")
    rows[0]["choices"] = [*ANIMALS, "a dog"]
    rows[1]["answer"], rows[2]["choices"], rows[3]["clip"] = "E", "a dog, a cat", "../3.wav"
    write_files(tmp_path / "data", {f"{n}.wav": sound(n) for n in range(5)})
    done = cli("data", "check", write_rows(tmp_path / "data/q.jsonl", rows), "--set", "audio=clip")
    found = re.findall(r"(warning|error): .*, row (\d) .*?: (.*)", done.stdout)
    assert (done.exit_code, [(kind, row) for kind, row, _ in found]) == (
        2,
        [("warning", "1"), *(("error", row) for row in "2346")],
    )
    causes = ("twice", "none of its 3 options", "no list", "outside", "no such file")
    assert all(cause in text for cause, (*_, text) in zip(causes, found, strict=True))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"choices": None}, "it has no options"),
        ({"choices": [], "answer": "B"}, "it has no options"),
        ({"answer": " "}, "its answer is empty"),
        ({"question": None}, "its question is empty"),
        ({"id": 0}, "the same id"),
        ({"audio": ""}, "names no media"),
        ({"audio": "https://example.org/a.wav"}, "no file's path"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, change, cause):
    rows = animal_rows(2, id=int, audio=lambda n: "a.wav")
    message = refusal(write_rows(tmp_path / "q.jsonl", [rows[0], rows[1] | change]))
    assert ("q.jsonl, row 2" in message, cause in message) == (True, True)


def test_a_category_that_is_typed_in_several_ways_is_one(tmp_path):
    typed = ["Music ", "music", "music.", "music", "ｍｕｓｉｃ", "speech"]
    file = write_rows(tmp_path / "q.jsonl", animal_rows(6, kind=typed.__getitem__))
    found = [item.hidden["by"]["kind"] for item in opened(file, by="kind").items]
    assert found == [["music"]] * 5 + [["speech"]]


def test_a_class_that_is_named_like_a_split_is_a_class(tmp_path):
    write_files(tmp_path, {f"{name}/1.wav": sound(0) for name in ("dog", "train", "train_horn")})
    dataset = opened(tmp_path, question="What is it?", answer="label")
    assert labels(dataset) == [(["dog", "train", "train_horn"], n) for n in range(3)]


@pytest.mark.parametrize(
    ("names", "data", "settings", "cause"),
    [
        (["q.jsonl", "q_old.jsonl"], ".", {}, "--set file=q.jsonl"),
        (["q.jsonl"], ".", {"split": "weather"}, 'none is "weather"'),
        (["train.jsonl"], ".", {"split": "test"}, "has the splits train"),
        (["q.jsonl"], "q.jsonl", {"split": "weather"}, "is one table"),
        (["usa-00000-of-00001.jsonl", "aus-00000-of-00001.jsonl"], ".", {}, "splits aus, usa"),
    ],
)
def test_another_table_than_the_one_meant_is_never_read(tmp_path, names, data, settings, cause):
    for name in names:
        write_rows(tmp_path / name, animal_rows())
    assert cause in refusal(tmp_path / data, **settings)


def test_media_that_no_key_names_is_found_wherever_it_is(tmp_path):
    more = {"wav": sound, "other": sound, "meta": lambda n: {"still": "a.png", "n": 1}}
    datasets.Dataset.from_list(animal_rows(1, **more)).to_parquet(tmp_path / "q.parquet")
    assert suggested(refusal(tmp_path / "q.parquet")) == {
        "audio": "wav,other",
        "image": "meta.still",
    }


def test_configs_with_the_same_labels_are_other_data(tmp_path):
    for name in ("clean", "noisy"):
        write_rows(tmp_path / name / "test.jsonl", animal_rows(audio=lambda n: "a.wav"))
    clean, noisy = (opened(tmp_path, config=name).fingerprints for name in ("clean", "noisy"))
    assert noisy != clean == opened(tmp_path, config="clean", split="test").fingerprints


def test_rows_within_an_object_and_a_question_of_several_columns(tmp_path):
    write_files(tmp_path, {"q.json": {"version": 1, "questions": animal_rows(2, hint=str)}})
    dataset = opened(tmp_path / "q.json", question="{question} Hint: {hint}.")
    assert dataset.items[1].inputs["prompt"] == "What is sound 1? Hint: 1."


def test_a_category_that_the_outputs_encoding_lacks_is_printed_as_an_escape(tmp_path):
    table = write_rows(tmp_path / "rows.jsonl", animal_rows(topic=lambda n: "动物"))
    options = ["--data", table, "--set", "by=topic", "--out", tmp_path / "run"]
    windows = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = process("run", "qa", "--model", "baseline:random", *options, env=windows)
    assert done.returncode == 0, done.stderr
    assert r"\u52a8\u7269" in done.stdout
