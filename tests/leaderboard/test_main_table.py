"""The conditions that an owner states, and the command that enters a table."""

import shlex

import pytest

import avdialog
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.views import BoardViews
from support.boards import edited, references, submission
from support.commands import cli
from support.dialogues import Cast, dialogue, write_items


def stating(folder, text, data):
    (folder / "results").mkdir(exist_ok=True)
    (folder / "results" / "main.toml").write_text(text)
    return open_board(folder / "results", data)


def follow(table, board, folder, **placeholders):
    """Run a table's command in a new folder, and upload what it writes. Return the table's id."""
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in table.command.split(" && "):
            done = cli(*(placeholders.get(word, word) for word in shlex.split(command)[1:]))
            assert done.exit_code == 0, done.output
    assert "leaves out" not in done.stderr
    entry = board.submit(next((folder / "submission").iterdir()))
    hit = BoardViews(board).find(entry.id)
    assert hit.row.rank, hit.row.why_unranked
    return hit.table.id


@pytest.mark.parametrize(
    ("benchmark", "stated"),
    [
        ("avi", 'rules = "official"\nrepeats = 2\nvoice = "espeak"'),
        ("multi", 'set = { input = "transcript", lang = "en", turns = 2 }'),
        ("partner", ""),
        ("dive", "set = { tick = 2, noise = 10 }"),
        ("turn_taking", ""),
    ],
)
def test_the_command_enters_the_main_table_stated_or_not(tmp_path, benchmark, stated):
    data = [f"{benchmark}_open:seed=5,size=1"]
    board = stating(tmp_path, f"[{benchmark}]\n{stated}", data)
    table = BoardViews(board).table(benchmark)
    assert (board.skipped, "owner states" in table.status) == ([], True)
    assert follow(table, board, tmp_path / "a", MODEL="baseline:random") == "main"
    (tmp_path / "results" / "main.toml").unlink()
    board.refresh()
    found = BoardViews(board).table(benchmark)
    assert "owner states" not in found.status
    assert sorted(shlex.split(found.command.replace("espeak-ng", "espeak"))) == sorted(
        shlex.split(table.command.replace("tick=2", "tick=2.0").replace("noise=10", "noise=10.0"))
    )
    assert not any("does not set" in note for note in found.command_notes)


def test_a_built_suite_is_named_by_its_size_seed_and_voice(tmp_path):
    options = "--size", 1, "--seed", 9, "--voice", "espeak"
    assert (
        cli("data", "build", "turn_taking_open", *options, "--out", tmp_path / "d").exit_code == 0
    )
    board = open_board(tmp_path / "results", [tmp_path / "d"])
    table = BoardViews(board).table("turn_taking")
    assert "turn_taking_open --size 1 --seed 9 --voice espeak-ng" in table.data.build_command
    avdialog.run("turn_taking", "baseline:random", tmp_path / "own", data=tmp_path / "d")
    board.submit(next(iter(_submitted(tmp_path / "own", tmp_path / "made"))))
    assert follow(table, board, tmp_path / "a", MODEL="baseline:silent") == "main"
    assert len(BoardViews(board).tables("turn_taking")) == 1


def _submitted(run, folder):
    assert cli("submit", run, "--to", folder).exit_code == 0
    return folder.iterdir()


def test_only_the_stated_judges_verdicts_are_ranked(tmp_path, server):
    Cast(server, tmp_path).model = lambda body: "Go on."
    data = write_items(tmp_path / "data", [dialogue(0, 1)])
    settings = 'set = { input = "transcript", recogniser = "none", mos = "none" }'
    board = stating(tmp_path, f'[multi]\njudge = "openai:fair"\n{settings}', [data])
    table = BoardViews(board).table("multi")
    assert "--with-audio" in table.command
    assert "ask the board's owner for the copy without answers" in " ".join(table.command_notes)
    given = {"MODEL": "openai:model", "DATA": data}
    with pytest.raises(AssertionError, match="is openai:kind, not openai:fair"):
        follow(table, board, tmp_path / "a", **given, **{"openai:fair": "openai:kind"})
    assert follow(table, board, tmp_path / "b", **given) == "main"
    table = BoardViews(board).table("multi")
    assert [row.cells["dialogue.text"].marks for row in table.rows] == ["†", "†‡"]
    assert ("‡" in table.legend, "openai:fair" in table.columns[0].judged_by) == (True, True)


def test_the_owner_chooses_the_table_and_its_column(tmp_path):
    data = references(tmp_path / "levels")
    text = '[avi]\ndata = "levels"\nrules = "official"\nrank_by = "AVH"\nhanded_out = "me/open"'
    board, file = stating(tmp_path, text, [data]), submission(data, tmp_path, "m", 9)
    views = BoardViews(board)
    board.submit(file)
    assert [choice.entries for choice in views.tables("avi")] == [0, 1]
    assert "--data me/open --rules official" in views.table("avi").command

    def as_stated(record):
        record["manifest"]["settings"]["rules"] = "official"
        record["manifest"]["prompts"] = {"name": "avdialog", "digest": prompts}

    prompts = board.stated["avi"].benchmark.prompt_record().digest
    board.submit(edited(file, as_stated))
    table = views.table("avi")
    assert (len(table.rows), table.by, "owner states" in table.by_reason) == (1, "AVH", True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[avi", "main.toml: not valid TOML"),
        ('rules = "official"', "outside a section"),
        ("[dive]", 'benchmark of this board "dive"'),
        ('[avi]\nrule = "official"', '"rules"'),
        ('[avi]\nrules = "mine"', "'strict' or 'official'"),
        ('[avi]\ndata = "other"', "names none of the board's datasets"),
        ('[avi]\nrank_by = "overal"', '"overall"'),
        ("[avi]\nset = { tick = 2 }", "tick"),
        ('[avi]\nvoice = "espeak"', "cannot have the voice"),
    ],
)
def test_a_fault_in_the_owners_file_is_named_and_the_board_still_opens(tmp_path, text, cause):
    board = stating(tmp_path, text, [references(tmp_path / "data", 2)])
    (why,) = board.skipped
    assert (cause in why, why.startswith("main.toml"), str(tmp_path) in why) == (True, True, False)
    assert "owner states" not in BoardViews(board).table("avi").status


def test_a_submitters_words_name_no_code_in_the_command(tmp_path, server):
    cast, data = Cast(server, tmp_path), write_items(tmp_path / "data", [dialogue(0, 1)])
    options = {"data": data, "judge": "openai:j", "settings": cast.settings}
    avdialog.run("multi", cast.speaker, tmp_path / "run", **options)

    def plant(record):
        manifest = record["manifest"]
        manifest["conditions"] |= {"user": "python:planted:x", "lang": "all", "clock": "planted"}
        for assessor in manifest["assessors"].values():
            assessor["settings"]["judge"] = {"model": "python:planted:x"}

    board = open_board(tmp_path / "results", [data])
    board.submit(edited(next(_submitted(tmp_path / "run", tmp_path / "made")), plant))
    table = BoardViews(board).table("multi")
    assert ("planted" in table.command, "--judge JUDGE" in table.command) == (False, True)
    assert any("does not set this condition" in note for note in table.command_notes)
    assert "--set" not in " ".join(table.rows[0].notes)


def test_submit_notes_items_that_a_limit_left_out(tmp_path):
    data = write_items(tmp_path / "data", [dialogue(n, 1) for n in range(2)])
    options = {"data": data, "limit": 1, "settings": {"input": "transcript"}}
    avdialog.run("multi", "baseline:random", tmp_path / "run", **options)
    assert "leaves out" in cli("submit", tmp_path / "run", "--to", tmp_path / "made").stderr
