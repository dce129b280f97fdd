import pytest

from support.levels import questions
from support.server import number_of


@pytest.fixture
def desk(tmp_path, monkeypatch, server):
    """A current folder with two sets of questions. Model `m-N` gets those below N right."""
    monkeypatch.chdir(tmp_path)
    questions(tmp_path / "levels", 8)
    rows = "".join(f"Question {n},yes,no,A\n" for n in range(100, 106))
    (tmp_path / "more.csv").write_text(f"question,a,b,answer\n{rows}")

    def answer(body):
        is_right = number_of(body) % 100 < int(body["model"].rpartition("-")[2])
        return "yes" if is_right else "no"

    server.answer = answer
    return tmp_path
