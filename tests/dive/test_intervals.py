"""A decision is half of speaking and half of keeping quiet, however few slots ask for one."""

import json

import avdialog
from support.dialogues import write_items


def test_one_silent_slot_leaves_the_decision_unsure(tmp_path):
    speak = {"start": 1, "end": 2, "expect": "speak"}
    rows = [{"id": str(n), "task": "VTI", "duration": 9, "slots": [speak]} for n in range(100)]
    rows[0]["slots"] = [speak, {"start": 5, "end": 6, "expect": "silent"}]
    said = [{"start": 1.2, "end": 1.5, "text": "Now."}]
    saved = tmp_path / "saved.jsonl"
    lines = ({"id": row["id"], "task": "VTI", "utterances": said} for row in rows)
    saved.write_text("\n".join(map(json.dumps, lines)))
    summary = avdialog.score("dive", write_items(tmp_path / "data", rows), saved)["summary"]
    assert summary["decision"] == 100
    assert summary["intervals"]["decision"][0] < 60
