"""Extraction of a reply's answer, without thinking, an echoed prompt or invented turns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

_THOUGHT = r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|scratchpad|monologue|working_out|思考)"
_THINK = rf"(?!end_)(?:[a-z]{{1,12}}[:_]){{0,2}}{_THOUGHT}(?:[:_][a-z]{{1,12}})?"
_CHANNEL = r"(?:<\|end\|>\s{0,4})?(?:<\|start\|>assistant)?<\|channel\|>"
_OPENS = (
    rf"(?i:<{_THINK}>|<analysis>|\[think\]|◁think▷)",
    rf"(?i:<\|(?:(?:start|begin)_(?:of_)?{_THOUGHT}|{_THOUGHT}_(?:start|begin)|inner_prefix)\|>)",
    r"<\|channel>(?:thought\b)?|<unused94>(?:thought\b)?|\[unused16\]",  # Gemma, Pangu
    rf"{_CHANNEL}(?:analysis|commentary)(?:<\|message\|>)?",  # gpt-oss
)
_CLOSES = (
    rf"(?i:</{_THINK} ?>|</analysis>|\[/{_THOUGHT}\]|◁/think▷)",
    rf"(?i:<[|｜]?(?:end[_▁](?:of[_▁])?|/){_THOUGHT}[|｜]?>|<\|(?:{_THOUGHT}_end|inner_suffix)\|>)",
    r"<channel\|>|<unused95>|\[unused17\]|\[BEGIN FINAL RESPONSE\]",
    rf"{_CHANNEL}final(?: ?<\|constrain\|> ?\w{{1,12}})?(?:<\|message\|>)?|assistantfinal",
)
_ENDS = (
    r"<\|(?:im_end|endoftext|end_of_text|eot_id|eom_id|eot|end|return|endofturn|end_of_turn)\|>",
    r"<\|END_OF_TURN_TOKEN\|>|<end_of_(?:turn|utterance)>|<turn\|>|<eos>|</s>|\[\|endofturn\|\]",
    r"<[|｜]end[▁_]of[▁_]sentence[|｜]>|<\|(?:EOT|eos|role_end)\|>",
)
_ROLE = r"(?:system|developer|user|human|assistant|model)"
_HEADERS = (
    rf"<(?:\|(?:im_(?:start|{_ROLE})|start|BOT)\||start_of_turn|\|turn)> ?{_ROLE}\b"
    r"(?:<\|(?:im_sep|im_middle|message)\|>)?",
    rf"<\|(?:start_header_id|header_start)\|>{_ROLE}<\|(?:end_header_id|header_end)\|>",
    rf"<\|start_of_role\|>{_ROLE}<\|end_of_role\|>",
    rf"(?:<\|START_OF_TURN_TOKEN\|>)?(?i:<[|｜](?:{_ROLE}|chatbot)(?:_token)?[|｜]>):?",
    rf"(?i:\[\|{_ROLE}\|\]|<role>{_ROLE}</role>)|\[/?INST\]|\[SYSTEM_PROMPT\]|<用户>|<AI>",
)
# What a header leaves when special tokens are skipped. Llama's follows the last word at once.
_SPEAKER = r"(?:System|User|Human|Assistant|SYSTEM|USER|HUMAN|ASSISTANT)"
_BARE = (
    rf"(?<![^\n])(?:{_ROLE}|(?:### )?{_SPEAKER})(?: ?\r?\n|\Z)",
    r"(?<=\S)(?:user|assistant)(?=\n\n|analysis[^a-z ])",
)
_LABELS = (
    rf"(?<![^\n])[ \t]{{0,8}}(?:#{{1,4}} ?|\*\*)?(?:{_SPEAKER}|system|user|human|assistant|AI"
    r"|Bot|<(?:human|bot)>|用户|人类|助手)(?:\*\*)? ?[:：](?:\*\*)?",
    r"\[(?:USER|ASSISTANT)\]:?",
    r"(?<![^\n])### (?:Instruction|Response):",
    rf"(?<![\"'*`_-])(?:### ?)?(?:{_SPEAKER}:(?=\s|<)|USER:|ASSISTANT:)",
)
# How another document begins, where the token that ended the answer is skipped.
_QUESTIONS = (
    r"(?<![^\n])(?:#{1,4} |\*\*)?(?:Question|Q|问题) ?\d{0,3}[:：]",
    r"(?<![ \"'“])You are an? (?:helpful (?:AI )?|AI )assistant\b",
)

#: Its groups are the kinds of mark. Those that come first win where two begin at one place.
MARK = re.compile(
    r"(?=[<\[◁\n#* \tsduhamSUHABQY用人助问])(?:"
    + "|".join(
        f"(?P<{kind}>{'|'.join(patterns)})"
        for kind, patterns in {
            "open": _OPENS,
            "close": _CLOSES,
            "end": _ENDS,
            "header": _HEADERS,
            "bare": _BARE,
            "label": _LABELS,
            "question": _QUESTIONS,
        }.items()
    )
    + ")"
)
#: Some text of every mark, so that most replies need only this search.
_HINT = re.compile(
    r"[<◁]|\[[A-Zut/|]|ssistant|ASSISTANT|[Uu]ser|USER|[Hh]uman|HUMAN|[Ss]ystem|SYSTEM|model\s"
    r"|AI ?[:：*]|###|Q\w{0,7} ?\d{0,3}[:：]|用户|人类|助手|问题|analysis|final|Here\b|Thinking"
    r"|Bot ?[:：*]"
)

#: Marks that are ordinary words, and so open thinking only at the start. Each has its closing mark,
#: and whether it is so unlike ordinary text that it counts even where that never comes.
_WORDED = tuple(
    (re.compile(opens), re.compile(closes), certain)
    for opens, closes, certain in (
        (r"analysis(?=[^\sa-z:.,;)-])", "assistantfinal", True),  # gpt-oss
        (r"Here are my reasoning steps:\n", r"\[BEGIN FINAL RESPONSE\]", True),  # Apriel
        (r"Here(?: is|'s) my thought process:", r"Here(?: is|'s) my response:", False),  # Granite
        (r"Thinking\.\.\.\r?\n", r"\.\.\.done thinking\.", False),  # Ollama
        (r"\[Start thinking\]", r"\[End thinking\]", True),  # llama.cpp
        (r'<details type="reasoning"[^<>]{0,100}>', "</details>", True),  # Open WebUI
        (r"<\|think\|>", r"<\|/think\|>|(?:<\|end\|><\|begin\|>assistant)?<\|content\|>", True),
        (r"## Thinking\r?\n", r"\n## Final Response", False),  # HuatuoGPT-o1
    )
)
_BREAK = r"(?:\r?\n|\\n)"
#: A chat whose roles lost their own lines: to skipped tokens, as in LLaVA-OneVision, to a table's
#: cell, or to Python's spelling of a list. It matches up to the user's first words.
_FLAT_CHAT = re.compile(
    rf"""(?:\[['"])?(?:system(?:\s|\\n)(?s:.*?))??user(?: *+{_BREAK}| ++(?![a-z]))"""
)
#: The assistant's role in such a chat: at the end of a line, or else after a sentence.
_FLAT_ASSISTANT = re.compile(rf"assistant(?: ?{_BREAK}|(?=['\"]\]\Z)|\Z)")
_INLINE_ASSISTANT = re.compile(r"[.?!。？] ?assistant ")
#: Only a prompt begins with one of these.
_START = re.compile(r"<[|｜]begin[▁_]of[▁_](?:sentence|text)[|｜]>|<bos>|<BOS_TOKEN>|\[gMASK\]")
#: Padding and start tokens.
_PADDING = re.compile(
    r"(?:\s|<\|(?:endoftext|begin_of_text|startoftext|pad|finetune_right_pad_id)\|>|<(?:pad|bos)>"
    r"|<BOS_TOKEN>"
    r"|<s>(?=\s{0,4}[\[<A-Z][A-Z|/])|<[|｜]begin▁of▁sentence[|｜]>|\[gMASK\]|<sop>"
    r"|<\|im_start\|>(?=[A-Z]))*+"
)
#: What some families put around the answer itself.
_BEFORE_ANSWER = re.compile(
    r"(?:\s|(?i:<\|(?:start_response|begin_of_solution)\|>)|final(?=[A-Z\d\[{]))*+"
)
_AFTER_ANSWER = ("<|END_RESPONSE|>", "<|end_of_solution|>", "[END FINAL RESPONSE]", "<pad>")

#: The special tokens that a decoder must keep, for thinking to be told from the answer.
THINKING_TOKENS = frozenset(
    (
        *("<think>", "</think>", "<thought>", "</thought>", "[THINK]", "[/THINK]"),
        *("<seed:think>", "</seed:think>", "<mm:think>", "</mm:think>", "◁think▷", "◁/think▷"),
        *("<longcat_think>", "</longcat_think>", "<|inner_prefix|>", "<|inner_suffix|>"),
        *("<|START_THINKING|>", "<|END_THINKING|>", "<|begin_of_thought|>", "<|end_of_thought|>"),
        *("<|channel>", "<channel|>", "<unused94>", "<unused95>", "[unused16]", "[unused17]"),
        *("<|channel|>", "<|message|>", "<|start|>", "<|end|>"),
    )
)

Removal = Literal["thinking", "prompt", "turns"]
#: The wording of each kind of removal in reports.
REMOVALS: dict[Removal, str] = {
    "thinking": "thinking",
    "prompt": "an echoed prompt",
    "turns": "invented turns",
}

#: A shorter prompt may be repeated as a part of the answer.
SHORTEST_ECHO = 40
_CONTEXT = 200
_ASSISTANT = re.compile(r"assistant|model|bot\b(?!\|>\w)|chatbot|/inst|response|\bai\b|助手", re.I)
_SYSTEM = re.compile(r"system|developer", re.I)
_SYSTEM_PROMPT = re.compile(
    r"A chat between|Below is an instruction|The following is a conversation|<<SYS>>"
    r"|You are\b[^.\n]{0,80}\b(?:assistant|model|AI|created by)\b"
    r"|You (?:answer|are given|will be given)\b|GPT4 Correct$"
)
_ASKS = re.compile(r"[?？]|\b(?:answer|reply|respond) (?:with|in|yes|only)\b|\boptions:", re.I)
_ANSWERED = re.compile(
    r"^\W{0,4}(?:[A-H]\b(?! [a-z])|(?i:yes|no)\b|\d+\W*$)|[\]}]\W{0,4}$"
    r"|(?i:\banswer(?: is\b|\W{0,3}[:=]))|答案"
    r"|^(?!(?i:sure|ok|okay|certainly|alright)\b)\w+(?: \w+)?\.?$"
)
_ANSWER_LINE = re.compile(r"\W{0,4}(?:[A-H]|(?i:yes|no))\W{0,3}\n")
_LIST_ENTRY = re.compile(r"\W{0,4}(?!(?i:(?:final )?answer|assistant))\w+(?: \w+)?\**:")
_NOT_SPEECH = re.compile(r"""\s{0,4}(?:["“]|[\[\d][\d\s.,\[\]]{0,60}(?:[,}\n]|\Z))""")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True, slots=True)
class ExtractedAnswer:
    """A reply's answer text, its thinking, and the kinds of text that were removed."""

    text: str
    thinking: str = ""
    removed: tuple[Removal, ...] = ()
    #: Where `text` starts in the reply.
    start: int = 0


class _Mark(NamedTuple):
    """A thinking or turn marker found in a reply."""

    kind: str
    start: int
    end: int
    text: str

    @property
    def role(self) -> str | None:
        """The role whose turn the marker begins, or None."""
        if self.kind not in ("header", "bare", "label"):
            return None
        if _ASSISTANT.search(self.text):
            return "assistant"
        return "system" if _SYSTEM.search(self.text) else "user"


def extract_answer(
    reply: str, prompt: Sequence[str] = (), turn: int | None = None
) -> ExtractedAnswer:
    """Extract the answer from `reply`. A reply with nothing to remove comes back as it is.

    `prompt` is the texts of the request, where they are known: they show an echo that has no role
    marks. `turn` is the reply's number in a dialogue. Thinking that never ends leaves no answer.

    >>> found = extract_answer("◁think▷Maybe A.◁/think▷ B\\nHuman: Sure?\\nAssistant: No, C.")
    >>> found.text, found.thinking, found.removed, found.start
    ('B', 'Maybe A.', ('thinking', 'turns'), 24)
    >>> extract_answer("user\\nIs there a dog? Say yes or no.\\nassistant\\nyes").text
    'yes'
    >>> extract_answer("<think>Maybe A, or").text
    ''
    """
    echoed = _after_plain_echo(reply, prompt)
    if not echoed and not _HINT.search(reply):
        return ExtractedAnswer(reply)
    marks = [_Mark(m.lastgroup or "", *m.span(), m[0]) for m in MARK.finditer(reply, echoed)]
    begin = _skip(_PADDING, reply, echoed)
    flat = _flat_turn(reply, begin, marks)
    start, labelled_echo = (flat, True) if flat else _turn_start(reply, begin, marks, prompt, turn)
    marks = [mark for mark in marks if mark.start >= start]
    (first, last), thinking, end = _answer_span(reply, _skip(_PADDING, reply, start), marks)
    first = min(_skip(_BEFORE_ANSWER, reply, first), last)
    text = _trim_answer(reply[first:last])
    if flat and reply[begin] == "[":
        text = text.removesuffix(f"{reply[begin + 1]}]")
    happened: dict[Removal, object] = {
        "thinking": thinking,
        "prompt": echoed or labelled_echo,
        "turns": _WORD.search(MARK.sub("", reply[end:].replace("<pad>", ""))),
    }
    removed = tuple(kind for kind, did in happened.items() if did)
    if not removed and text == reply.strip():
        return ExtractedAnswer(reply)
    return ExtractedAnswer(text, thinking, removed, first)


def before_turn_of(answer: str, speakers: Collection[str]) -> str:
    """Cut `answer` before the first later line that it attributes to one of `speakers`.

    >>> before_turn_of('"B": "It is red."\\n"A": "No, blue."', ["A"])
    '"B": "It is red."'
    """
    names = "|".join(map(re.escape, speakers))
    label = rf"\n[ \t]{{0,8}}[*\"“]{{0,2}}(?:[Ss]peaker |说话人 ?)?(?:{names})[*\"”]{{0,2}} ?[:：]"
    match = re.compile(label).search(answer, _skip(_PADDING, answer, 0)) if names else None
    return answer[: match.start()].strip() if match else answer


def open_thinking(text: str) -> str:
    """Return the opening thinking marker that ends `text`, as in a chat template, or "".

    >>> open_thinking("<|im_start|>assistant\\n<think>\\n"), open_thinking("<think></think>")
    ('<think>', '')
    """
    tail = text[-_CONTEXT:]
    worded = (match for opens, *_ in _WORDED for match in opens.finditer(tail))
    opened = (match for match in MARK.finditer(tail) if match.lastgroup == "open")
    return next((match[0] for match in (*opened, *worded) if not tail[match.end() :].strip()), "")


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _trim_answer(answer: str) -> str:
    for closer in _AFTER_ANSWER:
        answer = answer.partition(closer)[0]
    return answer.strip()


def _after_plain_echo(reply: str, prompt: Sequence[str]) -> int:
    """Return where the prompt ends, if the reply begins with it word for word, or 0."""
    if len(reply) < SHORTEST_ECHO:
        return 0
    at, whole = 0, False
    for text in filter(str.strip, prompt):
        end = at
        for word in text.split():
            end = _skip(_PADDING, reply, end)
            if not (whole := reply.startswith(word, end)):
                break
            end += len(word)
        # Templates leave out a system message, and so any text but the last may be absent.
        at = end if whole else at
    return at if whole and at >= SHORTEST_ECHO else 0


def _flat_turn(reply: str, begin: int, marks: Sequence[_Mark]) -> int:
    """Return where the model's turn starts in an echoed chat without role markers, or 0."""
    if any(mark.role == "assistant" and mark.kind != "label" for mark in marks):
        return 0
    if not (chat := _FLAT_CHAT.match(reply, begin)):
        return 0
    roles = [role.end() for role in _FLAT_ASSISTANT.finditer(reply, chat.end())]
    inline = _INLINE_ASSISTANT.search(reply, chat.end())
    return roles[-1] if roles else inline.end() if inline else 0


def _turn_start(
    reply: str, begin: int, marks: Sequence[_Mark], prompt: Sequence[str], turn: int | None
) -> tuple[int, bool]:
    """Return where the model's own turn starts, and whether an echoed prompt precedes it."""
    roles = [mark for mark in marks if mark.role]
    if not roles:
        return begin, False
    first = roles[0]
    head = reply[begin : first.start].strip()
    earlier = (m for m in marks[: marks.index(first)] if (m.kind, m.start) != ("question", begin))
    if head and (_ANSWER_LINE.match(reply, begin) or any(m.start >= begin for m in earlier)):
        return begin, False  # it answered, thought or ended its turn first
    if first.kind == "bare" and not head and not reply[first.end :].strip():
        return begin, False  # a word such as "human" is the whole answer
    is_prompt = _SYSTEM_PROMPT.match(head) or _START.search(reply, 0, begin)
    if first.role == "assistant":
        unlabelled = _ASKS.search(head) or is_prompt or first.text == "[/INST]"
        return (first.end, bool(head)) if unlabelled or not head else (begin, False)
    if head and not is_prompt:
        return begin, False
    if first.kind == "label" and reply[: first.start].endswith("<|endoftext|>"):
        return 0, False  # an empty reply, and then another document

    alike = [mark for mark in roles if mark.kind == first.kind]
    exchanges = [
        (reply[before.end : mark.start], mark)
        for before, mark in pairwise(alike)
        if mark.role == "assistant" and before.role != "assistant"
    ]
    if not exchanges:
        # "Human: a man is speaking" is an answer, and "User: wants a letter.</think>" thinking.
        asks = first.kind == "bare" and _ASKS.search(reply, first.end)
        chat = first.kind == "header" or asks or {"system", "user"} <= {m.role for m in alike}
        closed = any(mark.kind == "close" for mark in marks)
        return (len(reply), True) if chat and not closed else (begin, False)
    # A template's turns are history, unless the text breaks off. Typed labels invite more turns.
    history = first.kind != "label" and alike[-1].role == "assistant"
    return exchanges[_own_exchange([e[0] for e in exchanges], prompt, turn, history)][1].end, True


def _own_exchange(
    questions: Sequence[str], prompt: Sequence[str], turn: int | None, history: bool
) -> int:
    """Return the index of the exchange, in an echoed chat, that belongs to the request."""
    if turn is not None:
        return min(turn, len(questions)) - 1
    if len(questions) > 1 and (asked := set(_WORD.findall("".join(prompt[-1:]).lower()))):
        shares = [len(asked & set(_WORD.findall(q.lower()))) / len(asked) for q in questions]
        if (best := max(shares)) > 0.8 and shares.count(best) == 1:
            return shares.index(best)
    return len(questions) - 1 if history else 0


def _answer_span(
    reply: str, start: int, marks: Sequence[_Mark]
) -> tuple[tuple[int, int], str, int]:
    """Return the answer's span, the thinking and the end of the turn that begins at `start`."""
    thoughts: list[str] = []
    answer, before = start, (start, start)
    opened: int | None = None
    for opens, closes, certain in _WORDED:
        if opening := opens.match(reply, start):
            if closing := closes.search(reply, opening.end()):
                thoughts, answer = [reply[opening.end() : closing.start()]], closing.end()
            elif certain:
                return (len(reply), len(reply)), reply[opening.end() :].strip(), len(reply)
    # A template may open the thinking, so that the reply only closes it.
    leading = next((mark for mark in marks if mark.kind in ("open", "close", "end")), None)
    earliest = max(answer, leading.start if leading and leading.kind == "close" else 0)
    answered = max((mark.start for mark in marks if mark.role == "assistant"), default=-1)
    end, quoting, struck = len(reply), False, reply.find("<s>", start + 1)
    for mark in (mark for mark in marks if mark.start >= earliest):
        if mark.kind == "close":
            thoughts.append(reply[answer if opened is None else opened : mark.start])
            answer, opened = mark.end, None
        elif opened is not None:
            continue
        elif mark.kind == "open":
            opened = mark.end
            if reply[answer : mark.start].strip():
                before = (answer, mark.start)
        elif mark.kind in ("end", "header"):
            if not (mark.text == "</s>" and 0 <= struck < mark.start):
                end = mark.start
                break
        elif not quoting:
            own = reply[max(answer, mark.start - _CONTEXT) : mark.start].strip()
            quoting = _introduces_quotation(own, mark)
            if not quoting and _begins_turn(reply, own, mark, answered > mark.start):
                end = mark.start
                break
    if opened is not None:
        thoughts.append(reply[opened:])
        answer = end
    elif not reply[answer:end].strip() and before[1] > before[0]:
        return before, _join_thoughts(thoughts), end
    return (answer, end), _join_thoughts(thoughts), end


def _join_thoughts(thoughts: Sequence[str]) -> str:
    return "\n".join(filter(None, map(str.strip, thoughts)))


def _introduces_quotation(own: str, mark: _Mark) -> bool:
    """Return whether the answer introduces the turns that follow, as an example or a transcript."""
    line = own.rpartition("\n")[2]
    announced = line.rstrip("*").endswith((":", "：")) or line.startswith(("#", "Turn ", "**Turn"))
    return mark.kind == "label" and (announced or own.count("```") % 2 == 1)


def _begins_turn(reply: str, own: str, mark: _Mark, answered: bool) -> bool:
    """Return whether `mark` begins an invented turn.

    `own` is the answer just before the mark, and `answered` whether an assistant's turn follows.
    """
    if not own:
        return False
    if mark.kind == "question":
        return not own.rstrip("*").endswith((":", "：")) and bool(_ANSWERED.search(own))
    if mark.kind == "bare":
        if own.endswith((":", "：")) and not reply[mark.end : mark.end + _CONTEXT].strip():
            return False
        return "assistant" in mark.text or (answered and mark.role == "user")
    if _NOT_SPEECH.match(reply, mark.end):
        return False
    previous = reply[mark.start - 1]
    if answered and mark.role != "assistant":
        return True
    if previous != "\n":
        # Qwen starts a new document with no line break.
        return mark.text.isupper() or (
            "Human" in mark.text and (previous != " " or bool(_ANSWERED.search(own)))
        )
    listed = _LIST_ENTRY.match(own.rpartition("\n")[2])
    return not listed and mark.role != "system" and "AI" not in mark.text
