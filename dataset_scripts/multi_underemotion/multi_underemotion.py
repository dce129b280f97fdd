"""Emotion questions and dialogue openings from URO-Bench's UnderEmotion sets."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from avdialog.base.errors import InputError
from avdialog.base.labels import normalise_label
from avdialog.base.tables import read_table
from avdialog.benchmarks.multi.data.importers import (
    Importer,
    Rows,
    emotion_question,
    with_distractors,
)
from avdialog.data.dataset import Source
from avdialog.synth.rng import StableRandom

OPTIONS_EACH = 4
# The labels are free words, many of them near-synonyms, which must not be offered as wrong.
# This grouping is model-labelled. A word that it lacks is a family of its own.
_FAMILIES = (
    "happy joyful excited eager content grateful proud relieved hopeful optimistic resilient "
    "快乐 愉快 开心 高兴 兴奋 渴望 满足 感激 自豪 宽慰 松了口气 充满希望 乐观 坚韧",
    "sad disappointed hopeless helpless inadequate regretful resigned nostalgic tired exhausted "
    "unmotivated indifferent 悲伤 难过 沮丧 失望 绝望 无助 不充分 后悔 遗憾 顺从 怀念 疲惫 疲倦 "
    "精疲力尽 缺乏动力 冷漠",
    "angry annoyed irritated frustrated impatient disgusted 生气 愤怒 恼火 烦恼 不耐烦 厌恶",
    "fearful anxious apprehensive stressed overwhelmed confused uncertain distrustful "
    "害怕 恐惧 焦虑 担忧 有压力 压力大 不知所措 困惑 不确定 不信任",
    "surprised amazed shocked 惊讶 震惊",
)
_FAMILY = {word: words for words in _FAMILIES for word in words.split()}
_PROFILES = {
    "en": {
        "scenario": "You feel {label}, and began the conversation by saying: {text}",
        "goal": "Be understood, and get a response that suits how you feel.",
        "character": "An ordinary adult who talks in short, natural sentences.",
    },
    "zh": {
        "scenario": "你的情绪是“{label}”，你开口说的是：{text}",
        "goal": "希望被理解，并得到贴合自己心情的回应。",
        "character": "普通的成年人，说话简短自然。",
    },
}


class Clip(NamedTuple):
    audio: str
    lang: str
    label: str
    text: str
    where: str


class MultiUnderEmotion(Importer):
    WANTS = "the unpacked URO-Bench-data.zip, or its folder UnderEmotion-en or UnderEmotion-zh"

    def about(self) -> Source:
        return Source(
            name="multi_underemotion",
            description="items made from URO-Bench's UnderEmotion, not MULTI-Bench",
            licence="URO-Bench terms",
            card="multi_underemotion.md",
            notes=(
                "UnderEmotion's words may tell the emotion, so its questions count as cue=words.",
                "Its rows do not say which clips are synthetic, so all count as synthetic.",
                "Only a dialogue's first line is the source's audio; its profile is a template.",
            ),
        )

    def read(self) -> Rows:
        clips = sorted(clip for lang, path in self._tables() for clip in self._clips(lang, path))
        counts = {lang: Counter(c.label for c in clips if c.lang == lang) for lang in _PROFILES}
        questions, dialogues = [], []
        for clip in self.select(clips, lambda clip: clip.lang):
            shared = {"where": clip.where, "lang": clip.lang, "speech": "synthetic"}
            dialogues.append(shared | _dialogue(clip))
            rng = StableRandom(self.seed, clip.lang, clip.text, clip.label)
            options = with_distractors(
                [clip.label], counts[clip.lang], OPTIONS_EACH, rng, lambda w: _FAMILY.get(w, w)
            )
            if len(options) < 2:
                self.skipped["questions with no other kind of emotion to offer"] += 1
                continue
            heard = {"audio": clip.audio, "transcript": clip.text, "cue": "words"}
            questions.append(shared | heard | emotion_question(clip.lang, clip.label, options))
        return {"emotion_recognition": questions, "dialogue": dialogues}

    def _tables(self) -> list[tuple[str, Path]]:
        paths = [self.source] if self.source.is_file() else sorted(self.source.rglob("test.jsonl"))
        tables = []
        for lang in _PROFILES:
            named = [p for p in paths if p.parent.resolve().name == f"UnderEmotion-{lang}"]
            if len(named) > 1:
                raise InputError(f"{named[0]} and {named[1]} are the same set.", "give one copy.")
            tables += [(lang, path) for path in named]
        if not tables:
            problem = f"{self.source} has no UnderEmotion-en or -zh with a test.jsonl."
            raise InputError(problem, f"give {self.WANTS}.")
        return tables

    def _clips(self, lang: str, path: Path) -> list[Clip]:
        clips = []
        for row in read_table(path, ["source_wav", "source_text", "emotion"]):
            # "Happy" beside "sad", or 失望的 beside 惊讶, would stand out among the options.
            label = normalise_label(row["emotion"]).removesuffix("的")
            if label and row["source_text"]:
                audio = self.beside(path, row.filled("source_wav"))
                clips.append(Clip(audio, lang, label, row["source_text"], row.where))
            else:
                self.skipped["rows with no emotion or no text"] += 1
        return clips


def _dialogue(clip: Clip) -> dict[str, Any]:
    parts = _PROFILES[clip.lang].items()
    return {
        "profile": {name: part.format(label=clip.label, text=clip.text) for name, part in parts},
        "topic": "emotional",
        "opening": {"text": clip.text, "emotion": clip.label, "audio": clip.audio},
    }
