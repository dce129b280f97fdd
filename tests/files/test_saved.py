"""A file saved in another way reads as the clean one does, or is refused with its cause."""

import re

import pytest

from avdialog.base.errors import InputError
from files.kinds import KINDS, SAMPLES, stage
from files.saved import forms


def outcome(root, sample, form, clean):
    path = stage(root, sample)
    path.write_bytes(form.content if isinstance(form.content, bytes) else form.content.encode())
    path = (form.then and form.then(path)) or path
    try:
        return "same" if KINDS[sample].read(root, path) == clean else "misread"
    except InputError as error:
        said = str(error).replace(str(root), "")
        return "named" if form.cause and re.search(form.cause, said) else f"refused: {said}"


@pytest.mark.parametrize("sample", KINDS)
def test_every_form_of_a_file(tmp_path, sample):
    clean = KINDS[sample].read(tmp_path / "clean", stage(tmp_path / "clean", sample))
    every = forms(sample, (SAMPLES / sample).read_text("utf-8"))
    found = {
        form.name: outcome(tmp_path / f"我的 数据 {number}", sample, form, clean)
        for number, form in enumerate(every)
    }
    assert clean
    assert found == {form.name: "named" if form.cause else "same" for form in every}
