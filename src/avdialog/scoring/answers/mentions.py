"""Mentions: the places where a reply names an option, by its text or by its letter."""

import re
from dataclasses import dataclass, replace
from string import ascii_lowercase

from avdialog.scoring.answers.text import Tokens, fold, is_cjk, is_word, normalise, word_set

# The value of a mention that cannot be an answer: a letter out of range, a range of numbers.
INVALID = -1
#: The most mentions parsed in a reply. One with more is degenerate, and would take seconds.
MAX_MENTIONS = 2_000
RANGE = word_set("- ~ to / 到 至")
CHINESE_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九十")} | {"两": 2}


@dataclass(slots=True)
class Mention:
    """A span of tokens that names `value`, by its letter, its text or both."""

    start: int
    end: int
    value: int
    letter: bool = False
    text: bool = False


_ARTICLES = word_set("a an the")
_FILLERS = _ARTICLES | word_set("is are was were really entirely quite completely totally 在 的")
_JOINERS = word_set("- / ** ( )")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ion|ed|ly|es|(?<!s)s|e)$")
_DOUBLED = re.compile(r"(?<=\w\w)([^\W\d])\1$")
_SPELLINGS = {"centre": "center", "grey": "gray", "1st": "first", "2nd": "second"}
_SYNONYMS = {"yes": ("yeah", "yep", "yup"), "no": ("nope",), "not sure": ("unsure", "not certain")}
_SPOKEN = {"ay": 0, "bee": 1, "be": 1, "see": 2, "sea": 2, "cee": 2, "dee": 3, "ee": 4, "eff": 5}
_ORDINALS = {"first": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4}
_LABELS = word_set("option options choice choices letter 项 选")
_CUES = _LABELS | word_set("answer answers choose pick select with say 案")
_PADDING = word_set("um uh er erm hmm well ok okay so please and or maybe probably")
_COPULAS = word_set("is are be was : ** ( [ = 是 为")
# Words that can follow a letter but not the article "a", nor the pronoun "I".
_AFTER_I = word_set("is and or nor because since as but seems fits matches sounds looks for")
_AFTER_A = _AFTER_I | word_set(
    "are was were would could might may should can does has appears describes makes not the i it "
    "that which with based here then given due at if so though over instead rather too also no "
    "only best most explains captures requires implies suggests refers lacks actually wait um uh"
)
_NAMED_BY_LETTER = word_set(
    "speaker person plan vitamin note key chord clip track channel grade type section part middle"
)
_SIGNS = {"#": "sharp", "♭": "flat", "+": "plus", "-": "minus"}
_CHINESE_MEASURES = word_set("个 次 声 只 种 位 名 条 件 把 人 辆 台 架 遍 下 块 颗 张 号 岁")
_MUSICAL = word_set("major minor sharp flat chord note string clef # ♭ 大 调")
_AFTER_NO = word_set(
    "i it there they he she we you the a an this that because since as but or and nor is not "
    "based definitely wait actually"
)
_CHINESE_PARTICLES = word_set("是 否 有 对 不 没 无 会 能")
# After these a one-character option is a word of its own, not the start of a longer one.
_AFTER_CHINESE_WORD = word_set(
    "的 声 在 正 和 与 及 跟 或 还 是 叫 色 边 侧 性 了 吧 而 也 都 不 没 发"
)
_UNITS = word_set(
    "s ms sec secs second seconds millisecond milliseconds min mins minute minutes hour hours "
    "hz khz db bpm fps % percent 秒 分"
)
_BEFORE_PRONOUN_ONE = word_set(
    "the this that which no each every any another other some first second last left right "
    "middle top bottom same correct best"
)
_AFTER_PRONOUN_ONE = ("or more", "after another", "after the", "at a")
# An option word in one of these phrases (* marks it) has another sense than the option's.
_IDIOM = re.compile(
    r"\b(?:at|the very) \*(?:first|last)|^\W* ?\*first , (?:i|let|we)\b|\bi \*first"
    r"|\*first (?:of all|glance|listen|impression|thought|[2-9] (?:are|were))"
    r"|\b(?:that is|you are|all|not quite|i (?:heard|remember|recall)) \*right"
    r"|\*right (?:answer|option|choice|now|away|after|before|\?)"
    r"|\*right (?:in|at|on|there|here)\b(?<!the \*right in)"
    r"|\*same time|\*clear (?:that|to me|answer|whether|if|which|from)|\bto be \*clear|\*clearly"
    r"|\*sound(?:s|ed|ing)|\*sound (?:like|of)|\b(?:they|both|to|not) \*sound|\*last(?:s|ed|ing|ly)"
    r"|\b(?:a|1) \*second (?:[.,!\n]|listen|look)|\*normally|\*likely|\*roughly|\bi \*(?:saw|am)\b"
    r"|\b(?:wait|actually|oh|hmm) (?:, )?\*no , \w"
)
_IDIOM_WORDS = word_set("first second last right sam clear sound normal lik rough saw no am")


def stem(word: str) -> str:
    """Strip a word's common English suffix, so that its inflections match."""
    word = _SPELLINGS.get(word, word)
    return _DOUBLED.sub(r"\1", _SUFFIX.sub("", word)) if len(word) > 3 else word


@dataclass(frozen=True, slots=True)
class _Phrase:
    words: tuple[str, ...]
    stems: tuple[str, ...]
    index: int
    punctuated: bool


class OptionIndex:
    """One list of options, indexed for matching."""

    def __init__(self, options: tuple[str, ...]) -> None:
        self.size = len(options)
        self.exact: dict[str, int] = {}
        self.texts = [option.strip() for option in options]
        self.names = [normalise(option) for option in options]
        self._labels = ascii_lowercase[: self.size]
        self.numeric = all(name.isdecimal() for name in self.names)
        # Options that differ only in an accent, say, must be read as they are written.
        self._folds = len(set(map(fold, options))) == len(set(options))
        self.hedges = {i for i, name in enumerate(self.names) if name in ("not sure", "不确定")}
        self._phrases: dict[str, list[_Phrase]] = {}
        for index, option in enumerate(options):
            self.exact.setdefault(option.strip().lower(), index)
            tokens = self.tokens(option.strip()).words[:-2]
            words = significant_tokens(tokens)
            punctuated = any(not is_word(t) and t not in _JOINERS for t in tokens[:-1])
            forms = [words] if tokens[1:2] == [","] else _forms(words)
            for form in filter(None, [*forms, *_other_signs(words, option)]):
                phrase = _Phrase(tuple(form), tuple(map(stem, form)), index, punctuated)
                self._phrases.setdefault(phrase.stems[0][:3], []).append(phrase)

    def tokens(self, text: str) -> Tokens:
        """Tokenise `text` in the same way as the options were indexed."""
        return Tokens(fold(text) if self._folds else text)

    def may_start(self, word: str, lettered: bool) -> bool:
        """Return False for most words that begin no mention. This is only a speed-up."""
        if _SPELLINGS.get(word, word)[:3] in self._phrases:
            return True
        labels = len(word) == 1 or not word.strip(self._labels)
        return lettered and (labels or word in _SPOKEN or word in _ORDINALS)

    def match(self, words: list[str], start: int) -> Mention | None:
        """Return the longest option at `start`. Ties go to an exact spelling, then to the first."""
        best, best_rank = None, (0, False)
        word = _SPELLINGS.get(words[start], words[start])
        for phrase in self._phrases.get(word[:3], ()):
            if end := _match(phrase, words, start):
                rank = (end, tuple(words[start:end]) == phrase.words)
                if rank > best_rank:
                    best, best_rank = Mention(start, end, phrase.index, text=True), rank
        return best


def significant_tokens(tokens: list[str]) -> list[str]:
    """Return the words among `tokens`, and the signs of such names as C#, B♭ and AB+."""
    return [
        token
        for at, token in enumerate(tokens)
        if is_word(token)
        or (at == 1 and token in _SIGNS and _takes_sign(tokens[0], token, last=len(tokens) == 2))
    ]


def _takes_sign(word: str, sign: str, last: bool) -> bool:
    return word.isascii() and word.isalpha() and len(word) <= 2 and (last or sign in "#♭")


def _other_signs(words: list[str], option: str) -> list[list[str]]:
    """Return the other ways to write "C#", "Bb" or "E flat"."""
    if re.match(r"[A-G]b\b", option):
        words = [words[0][0], "♭", *words[1:]]
    for sign, name in _SIGNS.items():
        if words[1:2] in ([sign], [name]) and len(words[0]) <= 2:
            note, _, *rest = words
            forms = [[note, sign, *rest], [note, name, *rest]]
            return [*forms, [f"{note}b", *rest]] if sign == "♭" else forms
    return []


def _forms(words: list[str]) -> list[list[str]]:
    """Return an option's words, and the shorter ways to say them."""
    forms = [words] if words else []
    if len(words) > 1 and words[0] in _ARTICLES:
        forms.append(words[1:])
        if len(words) > 2 and words[-1] == "1":  # "the left one"
            forms.append(words[1:-1])
    if words and len(forms[-1]) == 2 and words[-1].endswith("ing"):  # "breaking glass"
        forms.append(forms[-1][::-1])
    return forms + [form.split() for form in _SYNONYMS.get(" ".join(words), ())]


def _match(phrase: _Phrase, words: list[str], start: int) -> int:
    """Return where the phrase ends if it starts at `start`, else 0."""
    at = start
    for wanted, wanted_stem in zip(phrase.words, phrase.stems, strict=True):
        skipped = 0
        while (word := words[at]) != wanted and stem(word) != wanted_stem:
            gap = word in _FILLERS or word in _JOINERS
            gap = gap or (phrase.punctuated and (word == "and" or not is_word(word)))
            if at == start or not gap or word == "\n" or skipped == 3 or wanted in _SIGNS:
                return 0
            at += 1
            skipped += 1
        at += 1
    return at


def find_mentions(tokens: Tokens, vocabulary: OptionIndex, lettered: bool) -> list[Mention]:
    """Return every mention in order. A letter next to its option's text is one mention."""
    words = tokens.words
    mentions: list[Mention] = []
    resume = 0
    numbering = list_numbers(words)
    if vocabulary.numeric and len(numbering) > vocabulary.size:
        numbering |= {at + 2 for at in numbering}  # the entries of a long list are what is counted
    starts = {word for word in set(words) if vocabulary.may_start(word, lettered)}
    for at, word in enumerate(words):
        if word not in starts or at < resume:
            continue
        named = vocabulary.match(words, at)
        if named and named.end == at + 1 and (at in numbering or _is_incidental(tokens, at)):
            named = None
        candidates = [named] if named else []
        if named and named.end == at + 1 and len(words[at]) == 1:
            if lettered and _is_label(tokens, named, mentions, vocabulary):
                candidates = _letters(tokens, at, vocabulary.size) or candidates
        elif named is None and lettered:
            candidates = _letters(tokens, at, vocabulary.size)
        for mention in candidates:
            resume = mention.end
            if not (mentions and _merge_mentions(mentions[-1], mention, words, vocabulary)):
                mentions.append(mention)
    return mentions


def _is_label(tokens: Tokens, named: Mention, earlier: list[Mention], options: OptionIndex) -> bool:
    """Return whether a letter that is also an option's text is used here as a label."""
    words, at = tokens.words, named.start
    index = ord(words[at]) - ord("a")
    if not 0 <= index < options.size:
        return False
    if earlier and earlier[-1].letter and not earlier[-1].text:
        gap = words[earlier[-1].end : min(at, earlier[-1].end + 5)]
        beside = len(gap) <= 4 and "," not in gap and _is_beside(gap)
        if beside and (gap or earlier[-1].value == named.value):
            return False  # "B. D" is a label and then a text
    if words[at + 1 : at + 4] == ["(", chr(ord("a") + named.value), ")"]:
        return words[at + 2] == options.names[index]  # "D (B)" is a text and then its label
    written = tokens.raw[at]
    return words[at - 1] in _LABELS or written.isupper() or written != options.texts[named.value]


def limit_mentions(words: list[str], mentions: list[Mention]) -> tuple[list[str], list[Mention]]:
    """Cut the middle out of a reply that has more than `MAX_MENTIONS` mentions."""
    if len(mentions) <= MAX_MENTIONS:
        return words, mentions
    head, tail = mentions[: MAX_MENTIONS // 2], mentions[-MAX_MENTIONS // 2 - 1 :]
    # The tail's first mention only marks where to cut, so that the next keeps its negation.
    start, end = head[-1].end, tail[0].end
    moved = [replace(m, start=m.start - end + start, end=m.end - end + start) for m in tail[1:]]
    return words[:start] + words[end:], head + moved


def list_numbers(words: list[str]) -> set[int]:
    """Return the token indexes of a numbered list's numbers."""
    indexes = {
        at
        for at in range(len(words) - 3)
        if words[at - 1] == "\n"
        and words[at].isdecimal()
        and words[at + 1] in (".", ")")
        and words[at + 2] != "\n"
    }
    return indexes if len(indexes) > 1 else set()


def is_pronoun_one(tokens: Tokens, at: int) -> bool:
    """Return whether the token at `at` is the pronoun "one", as in "the left one"."""
    words = tokens.words
    return tokens.raw[at].lower() == "one" and (
        words[at - 1] in _BEFORE_PRONOUN_ONE
        or words[at + 1] in ("moment", "might", "could", "would", "another")
        or "by" in (words[at - 1], words[at + 1])
        or " ".join(words[at + 1 : at + 3]) in _AFTER_PRONOUN_ONE
        or (words[at - 1], words[at + 1]) == ("and", "of")
    )


def chinese_number(words: list[str], start: int) -> Mention | None:
    """Parse the count in Chinese numerals that begins at `start`, if there is one."""
    end = start
    while words[end] in CHINESE_DIGITS and end < start + 4:
        end += 1
    # Without a measure word the character is part of another word, as in 一共 or 十分.
    unmeasured = words[end].isalpha() and words[end] not in _CHINESE_MEASURES
    if end == start or (unmeasured and words[end] not in RANGE and words[end] != "或"):
        return None
    match [CHINESE_DIGITS[word] for word in words[start:end]]:
        case [value]:
            return None if words[start : end + 1] == ["一", "下"] else Mention(start, end, value)
        case [10, unit]:
            value = 10 + unit
        case [tens, 10]:
            value = 10 * tens
        case [tens, 10, unit]:
            value = 10 * tens + unit
        case _:
            value = INVALID  # 三四 is "three or four"
    return Mention(start, end, value)


def is_measurement(words: list[str], at: int) -> bool:
    """Return whether the number at `at` is followed by a unit, such as seconds."""
    return words[at + 2 if words[at + 1] == "-" else at + 1] in _UNITS


def _is_incidental(tokens: Tokens, at: int) -> bool:
    """Return whether a one-word option is used here in another sense."""
    words = tokens.words
    word, following = words[at], words[at + 1]
    if word[0].isdigit():
        signed = words[at - 1] == "negative"
        return signed or is_pronoun_one(tokens, at) or is_measurement(words, at)
    if is_cjk(word) and word not in _CHINESE_PARTICLES:
        return is_cjk(following) and following not in _AFTER_CHINESE_WORD
    return has_other_sense(tokens, at)


def has_other_sense(tokens: Tokens, at: int) -> bool:
    """Return whether a word is used here as an article, in a note's name or in an idiom."""
    words = tokens.words
    word, following = words[at], words[at + 1]
    if len(word) == 1 and word.isalpha() and following in ("#", "♭", "sharp", "flat"):
        return True
    if word in ("a", "i"):
        named = following in _MUSICAL or words[at - 1] in _NAMED_BY_LETTER  # "speaker A"
        return not (_is_letter(tokens, at) or (named and tokens.raw[at] == "A"))
    if word in _CHINESE_PARTICLES:
        return is_word(following) and following != "的"
    if word == "no" and is_word(following) and following not in _AFTER_NO:
        return words[at - 1] != "or"  # "no idea", "no audio"
    if stem(word) not in _IDIOM_WORDS:
        return False
    phrase = " ".join([*words[max(at - 2, 0) : at], f"*{word}", *words[at + 1 : at + 3]])
    return _IDIOM.search(phrase) is not None


def _letters(tokens: Tokens, at: int, size: int) -> list[Mention]:
    words = tokens.words
    word, raw = words[at], tokens.raw[at]
    if not (word.isascii() and word.isalpha()):
        return []
    if len(word) == 1:
        index = ord(word) - ord("a")
        if not _is_letter(tokens, at) or (index >= size and not _in_answer_place(words, at)):
            return []
        return [Mention(at, at + 1, index if index < size else INVALID, letter=True)]
    if word in _SPOKEN and _SPOKEN[word] < size and _in_answer_place(words, at):
        following = words[at + 1]
        ends = not is_word(following) or following in _AFTER_I or following in _PADDING
        if (ends and (word != "be" or words[at - 1] == "is")) or words[at - 1] in _LABELS:
            return [Mention(at, at + 1, _SPOKEN[word], letter=True)]
    if _ORDINALS.get(word, size) < size and words[at + 1] in ("option", "choice"):
        return [Mention(at, at + 2, _ORDINALS[word], letter=True)]
    if len(word) <= size and ord(max(word)) - ord("a") < size and len(set(word)) == len(word):
        # "AC". Out of order or in lower case, it is more likely a word: "BAD", "ad".
        in_order = list(word) == sorted(word)
        if (raw.isupper() and in_order) or ((raw.isupper() or in_order) and len(words) == 3):
            return [Mention(at, at + 1, ord(c) - ord("a"), letter=True) for c in word]
        if in_order and words[at + 1] in ".\n" and _in_answer_place(words, at):
            return [Mention(at, at + 1, ord(c) - ord("a"), letter=True) for c in word]
    return []


def _is_letter(tokens: Tokens, at: int) -> bool:
    """Return whether a one-letter token is a label, and not a word, a note or part of a name."""
    words = tokens.words
    word, previous, following = words[at], words[at - 1], words[at + 1]
    if following in _MUSICAL or (following == "-" and words[at + 2] in _MUSICAL):
        return False
    if previous in _NAMED_BY_LETTER or previous[0].isdigit():
        return False
    if previous == following == "/" and len(words[at - 2]) > 1:
        return False  # a phoneme
    if word not in "ai" or previous in _LABELS or is_cjk(following):
        return True
    if following == "**":
        following = words[at + 2] if previous != "**" else following
    if tokens.raw[at] != "A" and words[at + 1 : at + 3] == [".", "."]:
        return False  # trailing off: "it's a..."
    if tokens.raw[at] == "a" and _is_listed_word(words, at):
        return False
    if word == "i" and previous == following == ",":
        return len(words[at - 2]) == 1  # in a list of letters
    if not is_word(following):
        # Quotes are not tokens, and an unfinished "It sounds like a" names nothing.
        return tokens.raw[at] == "A" or not is_word(previous) or _in_answer_place(words, at)
    if word == "i":
        return following in _AFTER_I
    if tokens.raw[at] == "A" and is_word(previous) and not tokens.raw[at + 1].isupper():
        return True  # an article has no capital in mid-sentence
    return following in _AFTER_A or (len(following) == 1 and following in "bcde")


def _is_listed_word(words: list[str], at: int) -> bool:
    """Return whether the token is in a list of words, one to a line."""
    numbered = at > 2 and words[at - 1] == "." and words[at - 2].isdecimal()
    line = at - 3 if numbered else at - 2 if words[at - 1] in "-•" else at - 1
    if line < 2 or words[line] != "\n" or is_word(words[at + 1]):
        return False
    before = words[line - 1]
    one_word = len(before) > 1 and "\n" in words[max(line - 4, 0) : line - 1]
    return (
        (numbered and words[at - 2] != "1") or before == ")" or (one_word and before not in _CUES)
    )


def _in_answer_place(words: list[str], at: int) -> bool:
    """Return whether only an answer cue, or only filler words, lead up to this token."""
    previous = words[at - 1]
    if previous in _CUES:
        return True
    if previous in ("and", "or"):
        return len(words[at - 2]) == 1 or words[at - 2] in _SPOKEN
    if previous == "not":
        return words[at] != "see"
    earlier = words[max(at - 4, 0) : at]
    if previous in _COPULAS or previous == "\n":
        return at in (0, 1) or any(word in _CUES or word in ("it", "that") for word in earlier)
    return at <= 4 and all(word in _PADDING or not is_word(word) for word in earlier)


_BESIDE = re.compile(r"(?:(?:[-.:,()\[\]—=、]|\*\*|the|an?|option|which is|选 项|即) )*")


def _is_beside(gap: list[str]) -> bool:
    return bool(_BESIDE.fullmatch("".join(f"{word} " for word in gap)))


def _merge_mentions(
    first: Mention, second: Mention, words: list[str], vocabulary: OptionIndex
) -> bool:
    """Extend `first` over `second` if they are a letter and a text given as one answer."""
    if first.letter == second.letter or (first.letter and first.text):
        return False
    gap = words[first.end : second.start]
    if len(gap) > 4 or not _is_beside(gap):
        return False
    agree = INVALID not in (first.value, second.value) and (
        vocabulary.names[first.value] == vocabulary.names[second.value]
    )
    if agree:
        first.value = first.value if first.letter else second.value
    else:
        following = words[second.end]
        runs_on = is_word(following) and following not in ("because", "since", "as")
        # "B. Piano would be sharper" starts a sentence, and "piano, B" is a list.
        if "," in gap or "、" in gap or (runs_on and "." in gap):
            return False
        if first.text and not ("(" in gap and following == ")"):
            return False
        first.value = INVALID
    first.end, first.letter, first.text = second.end, True, True
    return True
