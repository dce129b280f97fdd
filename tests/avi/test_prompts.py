import pytest

from avdialog import InputError
from avdialog.benchmarks.avi.data.rows import read_levels
from avdialog.benchmarks.avi.prompts import read_prompts
from avdialog.benchmarks.avi.tasks import TASKS
from support.clone import write_clone
from support.levels import GOLDEN

DATA = read_levels(GOLDEN / "levels", TASKS).tasks
ITEMS = [item for items in DATA.values() for item in items]


def test_our_prompts_leave_no_key_or_null_in_the_text():
    prompts = read_prompts(None)
    for item in ITEMS:
        text = prompts.text(item)
        assert not any(key in text for key in ("prompt_", "_list", "how_many")), text
        assert (item.inputs["text"] or "") in text
        assert all(option in text for option in item.inputs["options"] or ())
    assert prompts.text(DATA["AVM"][0]) == (
        "Use both what you hear and what you see.\n"
        "Options: yes, no, not sure\n"
        "Does this soundtrack belong to this footage?\n"
        "Answer with one option and nothing else."
    )


def test_a_clone_is_read_without_being_run_and_joined_the_official_way(tmp_path):
    prompts = read_prompts(str(write_clone(tmp_path)))
    assert prompts.system == "Be brief."
    assert prompts.text(DATA["AVL"][0]) == (
        "Kinds: ['dog', 'cat']. Form: answer={'a_1': '[...]'}. Your options: ['dog', 'cat']. "
        "Box whatever is making the sound."
    )
    assert prompts.text(DATA["AVQA"][0]) == "prompt_avqa. . On which side is the loudest player?"
    assert prompts.record().name == "official"
    assert prompts == read_prompts(str(tmp_path / "scripts" / "definitions.py"))


def test_a_lone_definitions_file_says_what_it_lacks(tmp_path):
    lone = (write_clone(tmp_path / "a") / "scripts" / "definitions.py").rename(tmp_path / "d.py")
    assert read_prompts(str(lone)).record().details["lacking"] == [
        "system message",
        "lead-in to the options",
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            "x = open('f').read()\nhavib_constants = {'A': {'p': x}}",
            "line 1: the prompts need code",
        ),
        ("a = 'xx'\n" + "a = f'{a}{a}'\n" * 60 + "havib_constants = {'A': {'p': a}}", "too large"),
        ("other = {}", "no dict havib_constants"),
        ("havib_constants = {", "not valid Python"),
    ],
)
def test_definitions_that_cannot_be_read_are_refused(tmp_path, source, cause):
    with pytest.raises(InputError, match=cause):
        read_prompts(str(write_clone(tmp_path, source)))


@pytest.mark.parametrize(
    ("name", "text"),
    [("p.toml", '[prompts]\nprompt_avm = "Say {it}."'), ("p.json", '{"prompt_avm": "Say {it}."}')],
)
def test_a_users_file_changes_only_what_it_names(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    custom, own = read_prompts(str(tmp_path / name)), read_prompts(None)
    assert custom.text(DATA["AVM"][0]).startswith("Say {it}.\n")
    assert custom.text(DATA["AVH"][0]) == own.text(DATA["AVH"][0])
    assert custom.record().name == "custom"
    assert custom.record().digest != own.record().digest


def test_a_mistyped_prompt_key_is_refused(tmp_path):
    (tmp_path / "p.toml").write_text('prompt_amci = "x"')
    with pytest.raises(InputError, match='did you mean "prompt_amic"'):
        read_prompts(str(tmp_path / "p.toml"))
