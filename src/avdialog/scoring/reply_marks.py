"""The markers with which model families set off thinking, and the turns of a chat."""

import re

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
HINT = re.compile(
    r"[<◁]|\[[A-Zut/|]|ssistant|ASSISTANT|[Uu]ser|USER|[Hh]uman|HUMAN|[Ss]ystem|SYSTEM|model\s"
    r"|AI ?[:：*]|###|Q\w{0,7} ?\d{0,3}[:：]|用户|人类|助手|问题|analysis|final|Here\b|Thinking"
    r"|Bot ?[:：*]"
)

#: Marks that are ordinary words, and so open thinking only at the start. Each has its closing mark,
#: and whether it is so unlike ordinary text that it counts even where that never comes.
WORDED = tuple(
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
FLAT_CHAT = re.compile(
    rf"""(?:\[['"])?(?:system(?:\s|\\n)(?s:.*?))??user(?: *+{_BREAK}| ++(?![a-z]))"""
)
#: The assistant's role in such a chat: at the end of a line, or else after a sentence.
FLAT_ASSISTANT = re.compile(rf"assistant(?: ?{_BREAK}|(?=['\"]\]\Z)|\Z)")
INLINE_ASSISTANT = re.compile(r"[.?!。？] ?assistant ")
#: Only a prompt begins with one of these.
START = re.compile(r"<[|｜]begin[▁_]of[▁_](?:sentence|text)[|｜]>|<bos>|<BOS_TOKEN>|\[gMASK\]")
#: Padding and start tokens.
PADDING = re.compile(
    r"(?:\s|<\|(?:endoftext|begin_of_text|startoftext|pad|finetune_right_pad_id)\|>|<(?:pad|bos)>"
    r"|<BOS_TOKEN>"
    r"|<s>(?=\s{0,4}[\[<A-Z][A-Z|/])|<[|｜]begin▁of▁sentence[|｜]>|\[gMASK\]|<sop>"
    r"|<\|im_start\|>(?=[A-Z]))*+"
)
#: What some families put around the answer itself.
BEFORE_ANSWER = re.compile(
    r"(?:\s|(?i:<\|(?:start_response|begin_of_solution)\|>)|final(?=[A-Z\d\[{]))*+"
)
AFTER_ANSWER = ("<|END_RESPONSE|>", "<|end_of_solution|>", "[END FINAL RESPONSE]", "<pad>")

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
