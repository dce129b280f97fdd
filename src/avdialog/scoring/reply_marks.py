"""The marks with which model families set off thinking, and the turns of a chat."""

import re

_THINK = r"(?:[a-z]{1,12}[:_])?(?:think(?:ing)?|thoughts?|reasoning|scratchpad)(?:[:_][a-z]{1,12})?"
_CHANNEL = r"(?:<\|end\|>\s{0,4})?(?:<\|start\|>assistant)?<\|channel\|>"
_OPENS = (
    rf"(?i:<{_THINK}>|<analysis>|\[think\]|◁think▷)",
    r"(?i:<\|(?:(?:start|begin)_(?:of_)?(?:thinking|thought)|inner_prefix)\|>)",
    r"<\|channel>(?:thought\b)?|<unused94>(?:thought\b)?|\[unused16\]",  # Gemma, Pangu
    rf"{_CHANNEL}(?:analysis|commentary)(?:<\|message\|>)?",  # gpt-oss
)
_CLOSES = (
    rf"(?i:</{_THINK}>|</analysis>|\[/think\]|◁/think▷)",
    r"(?i:<\|(?:end_(?:of_)?(?:thinking|thought)|inner_suffix)\|>)",
    r"<channel\|>|<unused95>|\[unused17\]|\[BEGIN FINAL RESPONSE\]",
    rf"{_CHANNEL}final(?: ?<\|constrain\|> ?\w{{1,12}})?(?:<\|message\|>)?|assistantfinal",
)
_ENDS = (
    r"<\|(?:im_end|endoftext|end_of_text|eot_id|eom_id|eot|end|return|endofturn|end_of_turn)\|>",
    r"<\|END_OF_TURN_TOKEN\|>|<end_of_(?:turn|utterance)>|<turn\|>|<eos>|</s>|\[\|endofturn\|\]",
    r"<[|｜]end▁of▁sentence[|｜]>",
)
_ROLE = r"(?:system|developer|user|human|assistant|model)"
_HEADERS = (
    rf"<(?:\|im_start\||\|start\||start_of_turn|\|turn)>{_ROLE}\b(?:<\|(?:im_sep|message)\|>)?",
    rf"<\|(?:start_header_id|header_start)\|>{_ROLE}<\|(?:end_header_id|header_end)\|>",
    rf"<\|start_of_role\|>{_ROLE}<\|end_of_role\|>",
    rf"(?i:<[|｜](?:{_ROLE}|chatbot)(?:_token)?[|｜]>|\[\|{_ROLE}\|\])|\[/?INST\]",
)
# What a header leaves when special tokens are skipped. Llama's follows the last word at once.
_BARE = rf"(?<![^\n]){_ROLE}(?: ?\r?\n|\Z)|(?<=\S)(?:user|assistant)(?=\n\n|analysis[^a-z ])"
_SPEAKER = r"(?:System|User|Human|Assistant|SYSTEM|USER|HUMAN|ASSISTANT)"
_LABELS = (
    rf"(?<![^\n])[ \t]{{0,8}}(?:#{{1,4}} ?|\*\*)?(?:{_SPEAKER}|system|user|human|assistant|AI"
    r"|用户|人类|助手)(?:\*\*)? ?[:：](?:\*\*)?",
    r"(?<![^\n])### (?:Instruction|Response):",
    rf"(?<![\"'*`_-])(?:### ?)?(?:{_SPEAKER}:(?=\s|<)|USER:|ASSISTANT:)",
)

#: Its groups are the kinds of mark. Those that come first win where two begin at one place.
MARK = re.compile(
    r"(?=[<\[◁\n#* \tsduhamSUHAQ用人助问])(?:"
    + "|".join(
        f"(?P<{kind}>{'|'.join(patterns)})"
        for kind, patterns in {
            "open": _OPENS,
            "close": _CLOSES,
            "end": _ENDS,
            "header": _HEADERS,
            "bare": (_BARE,),
            "label": _LABELS,
            "question": (r"(?<![^\n])(?:#{1,4} |\*\*)?(?:Question|Q|问题) ?\d{0,3}[:：]",),
        }.items()
    )
    + ")"
)
#: Some text of every mark, so that most replies need only this search.
HINT = re.compile(
    r"[<◁]|\[[A-Zut/|]|ssistant|ASSISTANT|[Uu]ser|USER|[Hh]uman|HUMAN|[Ss]ystem|SYSTEM|model\s"
    r"|AI ?[:：*]|###|Q\w{0,7} ?\d{0,3}[:：]|用户|人类|助手|问题|analysis|final|Here\b|Thinking"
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
    )
)
#: Padding and start tokens.
PADDING = re.compile(
    r"(?:\s|<\|(?:endoftext|begin_of_text|startoftext|pad|finetune_right_pad_id)\|>|<(?:pad|bos)>"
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
