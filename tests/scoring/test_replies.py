"""Finding a model's own answer. The cases are model-written."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.scoring.replies import THINKING_TOKENS, extract_answer, open_thinking
from support.cases import ROOT

THOUGHT = "Maybe the answer is A.\nUser: wants a letter. It thumps."
THINKING = [
    "<think>{}</think>",
    "{}</think>\n\n",
    "<THINKING>{}</THINKING>",
    "<thought>{}</thought>",
    "<reasoning>{}</reasoning>\n",
    "<seed:think>{}</seed:think>",
    "<longcat_think>{}</longcat_think>",
    "◁think▷{}◁/think▷",
    "[THINK]{}[/THINK]",
    "<|channel>thought\n{}<channel|>",
    "<unused94>thought\n{}<unused95>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>",
    "<|begin_of_thought|>{}<|end_of_thought|>\n<|begin_of_solution|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysis{}assistantfinal",
    "Here is my thought process: {} Here is my response: ",
    "Here are my reasoning steps:\n{}\n[BEGIN FINAL RESPONSE]\n",
    "Thinking...\n{}\n...done thinking.\n\n",
    "[Start thinking]\n{}\n[End thinking]\n\n",
    '<details type="reasoning" done="true">{}</details>\n',
    "<|think|>{}<|end|><|begin|>assistant<|content|>",
    "<|think_start|>{}<|think_end|>",
    "<start_working_out>{}<end_working_out>",
    "<start_of_thought>{}<end_of_thought>",
    "<思考>{}</思考>",
    "{}<｜end▁of▁thinking｜>",
    "{}[/THINKING]",
    "## Thinking\n\n{}\n\n## Final Response\n\n",
]
UNSURE = ("{", "Here is", "Thi", "#")
QUESTION = "Is there a dog? Answer yes or no."
ECHOES = [
    "system\nYou answer questions.\nuser\n{}\nassistant\n",
    "system\n\nCutting Knowledge Date: 2023\n\nuser\n\n{}assistant\n\n",
    "user\n{}\nmodel\n",
    "User:{}\nAssistant: ",
    "USER: <image>\n{} ASSISTANT: ",
    "A chat between a curious human and an assistant. USER: {} ASSISTANT:",
    "### Human: {}\n### Assistant: ",
    "Below is an instruction.\n\n### Instruction:\n{}\n\n### Response:\n",
    "{}\nAssistant: ",
    "<s>[INST] {} [/INST] ",
    "<|endoftext|><|endoftext|><|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
    "<|im_start|>User:<image>{}<end_of_utterance>\nAssistant: ",
    "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\n",
    "<bos><start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n",
    "<|user|>{}<|end|><|assistant|>",
    "<｜begin▁of▁sentence｜><｜User｜>{}<｜Assistant｜>",
    "system\nThink inside <think> and </think>.\nuser\n{}\nassistant\n",
    "user\nIs there a cat?\nassistant\nno\nuser\n{}\nassistant\n",
    "用户：{}\n助手：",
]
OTHER_ECHOES = [
    "user \n{}assistant\n",
    "system\nYou help. user\n{} assistant\n",
    "system You are a helpful assistant. user {} assistant ",
    "System\nYou help.\nUser\n{}\nAssistant\n",
    "You answer questions.\n\nUser: {}\n\nAssistant: ",
    "You are a helpful assistant.\nuser\n{}\nassistant\n",
    "<｜begin▁of▁sentence｜>Be brief.<｜User｜>{}<｜Assistant｜>",
    "<s>[SYSTEM_PROMPT]Be brief.[/SYSTEM_PROMPT][INST]{}[/INST]",
    "<|im_user|>user<|im_middle|>{}<|im_end|><|im_assistant|>assistant<|im_middle|>",
    "<BOS_TOKEN><|START_OF_TURN_TOKEN|><|USER_TOKEN|>{}<|END_OF_TURN_TOKEN|>"
    "<|START_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>",
    "<|BOT|>human\n{}<|EOT|><|BOT|>assistant\n",
    "<|User|>: {}\n\n<|Assistant|>: ",
    "<用户>{}<AI>",
    "<human>: {}\n<bot>: ",
    "[USER] {} [ASSISTANT] ",
    "Question: {}\nAssistant: ",
]
RUN_ONS = [
    "\nHuman: Are you sure?\nAssistant: The answer is C.",
    "Human: What is a good book?",
    "\n\nUser: And the next?",
    "\n\n**User:** Sure?\n**Assistant:** No, C.",
    " USER: Sure? ASSISTANT: C",
    "\n### Instruction:\nName a fruit.\n### Response:\nC",
    "\nuser\nAnd the next?\nassistant\nC",
    "\nAssistant: The answer is C.",
    "\n\nQuestion: Which is a fruit?\nAnswer: C",
    "<|endoftext|>The following are questions. C",
    "<|im_end|>\n<|im_start|>user\nNext?<|im_end|>\n<|im_start|>assistant\n<think>Hm.</think>C",
    "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\nC",
    "</s> [INST] Sure? [/INST] C",
    "<end_of_turn>\n<start_of_turn>user\nSure?",
    "\n用户：你确定吗？\n助手：C",
    "\n### User\nAnd the next?\n### Assistant\nC",
    "You are an AI assistant that helps people find information. C",
]
UNTOUCHED = [
    "My analysis: a thump, so B",
    "analysis shows a drum",
    "finally, B",
    " B \n",
    "answer={\n'Human': 2\n}",
    "Dog: 1\nHuman: 2",
    "Dog: barks twice\nHuman: talks over it",
    "Human: a man is speaking",
    "System: all is well.",
    *("model", "model\n", "human", "Human", "user", "assistant", "Answer:\nassistant"),
    "human\nThe voice takes breaths.",
    "user talks to an assistant\nabout a bill",
    'No. He says "You are a helpful assistant" twice.',
    "[thinking] Well, it is B.",
    "### System\nIt has two speakers.",
    "The speaker is a\nuser\nof the lift.",
    "Here is how it could go:\nUser: I am sad.\nAssistant: I am here.\nThat is kind.",
    'It is warm.\nUser: "I am sad."\nAssistant: "I am here."\n{"score": 4}',
    "Let me restate it.\nQuestion: what plays?\nAnswer: B",
    "Sure!\nQuestion: what plays?\nAnswer: B",
    "It is not <s>A</s> but B",
    "<|box_start|>(1,2),(3,4)<|box_end|> and <|begin_of_box|>B<|end_of_box|>",
    "The voice is non-Human: it is a synthesiser.",
    "2 < 3 and [1, 2]",
]


@pytest.mark.parametrize("form", THINKING)
def test_thinking_in_any_familys_marks_is_no_part_of_the_answer(form):
    found = extract_answer(form.format(THOUGHT) + "B")
    assert (found.text, found.thinking, found.removed) == ("B", THOUGHT, ("thinking",))


@pytest.mark.parametrize("form", [f for f in THINKING if not f.startswith(UNSURE)])
def test_thinking_that_is_cut_off_leaves_no_answer(form):
    assert extract_answer(form.partition("{}")[0] + THOUGHT).text == ""


@pytest.mark.parametrize("form", ECHOES + OTHER_ECHOES)
@pytest.mark.parametrize("end", ["", "<|im_end|>\n<|endoftext|><|endoftext|>"])
def test_an_echoed_prompt_is_removed(form, end):
    found = extract_answer(form.format(QUESTION) + "yes" + end)
    assert (found.text, found.removed) == ("yes", ("prompt",))


@pytest.mark.parametrize("answer", ["yes", "[2]", "It's a dog.", ""])
def test_an_echo_that_was_saved_as_a_printed_list_is_removed(answer):
    assert extract_answer(str([ECHOES[0].format(QUESTION) + answer])).text == answer


@pytest.mark.parametrize("form", ECHOES + OTHER_ECHOES)
def test_an_echo_with_nothing_after_it_is_no_answer(form):
    assert extract_answer(form.format(QUESTION)).text == ""


@pytest.mark.parametrize("more", RUN_ONS)
def test_invented_turns_are_removed(more):
    found = extract_answer("B" + more)
    assert (found.text, found.removed) == ("B", ("turns",))


def test_an_answer_that_a_question_follows_is_no_prompt():
    assert extract_answer("B\nAnd the next?\nAssistant: C").text == "B\nAnd the next?"


@pytest.mark.parametrize("reply", UNTOUCHED)
def test_what_only_looks_like_a_mark_stays(reply):
    found = extract_answer(reply)
    assert (found.text, found.removed) == (reply, ())


def test_an_answer_before_its_reasoning_stands():
    assert (
        extract_answer("<answer>B</answer><reasoning>Not A.</reasoning>").text
        == "<answer>B</answer>"
    )


def test_an_echo_without_role_marks_is_known_by_the_prompt():
    prompt = ["You answer questions.", f"Options: yes, no\n{QUESTION}"]
    for echo in (" ".join(prompt), prompt[1].replace("\n", " ")):
        found = extract_answer(f"{echo} <think>No?</think>yes", prompt)
        assert (found.text, found.removed) == ("yes", ("thinking", "prompt"))
    assert extract_answer("Hello. Hello to you too, and how is your day?", ["Hello."]).removed == ()


def test_the_request_says_which_of_a_chats_turns_is_its_own():
    chat = f"User: Is there a cat?\nAssistant: no\nUser: {QUESTION}\nAssistant: yes\nUser: More?"
    assert extract_answer(chat).text == "no"
    assert extract_answer(chat, [QUESTION]).text == extract_answer(chat, turn=2).text == "yes"


@pytest.mark.parametrize("mark", ["<think>", "[THINK]", "◁think▷", "<|channel>thought"])
def test_a_template_may_open_the_thinking(mark):
    assert open_thinking(f"<|im_start|>assistant\n{mark}\n") == mark
    assert open_thinking(f"Write {mark} first.\nassistant\n") == ""


@given(
    st.sampled_from(["", *ECHOES[:-2]]),
    st.sampled_from(["", *(form for form in THINKING if form[0] != "{")]),
    st.sampled_from(["B", "yes", "[2]", "answer={'dog': 2}", "The answer is B."]),
    st.sampled_from(["", RUN_ONS[0], RUN_ONS[9]]),
)
def test_the_three_are_removed_together(echo, thinking, answer, more):
    reply = echo.format(QUESTION) + thinking.format("Maybe A.") + answer + more
    found = extract_answer(reply)
    assert found.text == answer
    assert len(found.removed) == sum(map(bool, (echo, thinking, more)))


PIECES = [*THINKING_TOKENS, *RUN_ONS, *ECHOES, *OTHER_ECHOES]
PIECES += ["B", " ", "\n", ":", "analysis", "<s>", "<pad>", "['", "']"]


@given(st.lists(st.sampled_from(sorted(PIECES)), max_size=8).map("".join))
def test_the_answer_is_always_a_stretch_of_the_reply(reply):
    found = extract_answer(reply)
    assert reply.startswith(found.text, found.start)


def test_ordinary_replies_lose_nothing():
    lines = (ROOT / "tests" / "data" / "answers.jsonl").read_text(encoding="utf-8").splitlines()
    replies = [json.loads(line)["reply"] or "" for line in lines]
    changed = [reply for reply in replies if extract_answer(reply).text != reply]
    assert len(replies) > 50
    assert all("<" in reply for reply in changed)
