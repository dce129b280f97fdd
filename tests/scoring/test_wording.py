import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from avdialog.scoring.answers import contains_spelling
from avdialog.scoring.markup import strip_markup
from avdialog.scoring.text_metrics import (
    WordErrors,
    mixes_languages,
    trigram_similarity,
    word_errors,
)

TEXTS = st.text(st.characters() | st.sampled_from("ab 19.,'*#\n你們两%$\ud800"), max_size=20)
LANGS = st.sampled_from(["en", "zh", "de"])


@pytest.mark.parametrize(
    ("text", "heard", "lang"),
    [
        ("# Plan\n- **Rest** 😴\n- See [this](http://a.b/c)", "plan, rest, see this", "en"),
        ("Let’s go; I can't, it's OK.", "let us go I cannot it is okay", "en"),
        ("ＣＡＦÉ well-being", "cafe well being", "en"),
        ("In 1999 or 2005", "in nineteen ninety-nine or two thousand and five", "en"),
        ("$1,200 is 2.5%", "twelve hundred dollars is two point five per cent", "en"),
        ("the 21st at 7:05 p.m.", "the twenty-first at seven oh five PM", "en"),
        ("Call 988 for 100 days", "call nine eight eight for a hundred days", "en"),
        ("我们看着他，为什么里面说话？", "我們看著他為什麼裡面說話", "zh"),
        ("2024年有２０５人，占15%", "二〇二四年有两百零五人占百分之十五", "zh-CN"),
        ("110、100010和3.5", "一百一十 十万零一十 和三点五", "zh"),
        ("The neighbour's grey tyres, analysed", "the neighbor's gray tires analyzed", "en"),
        ("Alright, an ice-cream any more?", "all right an icecream anymore", "en"),
        ("O.K., a Ph.D. in the U.K.", "okay a PhD in the U K", "en"),
        (
            "Hmm, I'm gonna see Mrs Lee on Oak St.",
            "I am going to see missus Lee on Oak Street",
            "en",
        ),
        (
            "It's been the '80s, 1800s or 2000s",
            "it has been the eighties, 1800's or two thousands",
            "en",
        ),
        ("At 9:00 or 10.30 on March 3", "at nine o'clock or ten thirty on March third", "en"),
        ("$3.05 for 5 km", "three dollars and five cents for five kilometres", "en"),
        ("No. 5 on Jan. 3 at -4°", "number five on January third at minus four degrees", "en"),
        ("5-10 days, at example.com", "five to ten days at example dot com", "en"),
        ("Is 5-2 or 7 − 4 more?", "is five minus two or seven minus four more", "en"),
        ("At -4° for 5-10 days", "at minus four degrees for five to ten days", "en"),
        ("Go to 555-1234", "go to 555 1234", "en"),
        ("नमस्ते, आप कैसे हैं?", "नमस्ते आप कैसे हैं।", "hi"),
        ("مَرْحَبًا", "مرحبا", "ar"),
        ("zu Hause", "zuhause", "de"),
        ("用iPhone 15打120", "用 iphone fifteen 打幺二零", "zh"),
    ],
)
def test_what_sounds_the_same_has_no_errors(text, heard, lang):
    assert word_errors(text, heard, lang).edits == word_errors(heard, text, lang).edits == 0


@pytest.mark.parametrize(
    ("text", "heard", "lang", "edits", "length"),
    [
        ("the cat sat down", "a cat down there", "en", 3, 4),
        ("I have 15", "I have 50", "en", 1, 3),
        ("I can", "I can't", "en", 1, 2),
        ("今天天气很好", "今天天汽好", "zh", 2, 6),
        ("打开 Google Maps", "打开 google map", "zh", 1, 4),
        ("I saw four dogs (big ones)", "I saw for dogs", "en", 3, 6),
        ("Send an e-mail today", "send an email tomorrow", "en", 1, 4),
        ("Ich komme um acht", "ich komme acht", "de", 1, 4),
        ("वह काम करता है", "वह कीमा करती है", "hi", 2, 4),
        ("আমি ভাত খাই", "আমি ভাত খাও", "bn-IN", 1, 3),
        ("நான் வீட்டுக்கு போகிறேன்", "நான் காட்டுக்கு போகிறேன்", "ta", 1, 3),
        ("กินข้าว", "กินข่าว", "th", 1, 5),
        ("tôi mua cá", "tôi mua cà", "vi", 1, 3),
        ("", "", "en", 0, 0),
        ("。。。", "谢谢", "zh", 2, 0),
        ("谢谢你", " ", "zh", 3, 3),
    ],
)
def test_errors_are_counted(text, heard, lang, edits, length):
    assert word_errors(text, heard, lang) == WordErrors(edits, length)


@pytest.mark.slow
@given(st.integers(0, 10**12), st.sampled_from(["cardinal", "ordinal"]))
def test_digits_match_another_librarys_words(number, kind):
    digits = num2words(number, to="ordinal_num") if kind == "ordinal" else f"{number:,}"
    assert word_errors(digits, num2words(number, to=kind), "en").edits == 0


@given(TEXTS, TEXTS, LANGS)
def test_word_errors_are_a_distance(a, b, lang):
    there, back = word_errors(a, b, lang), word_errors(b, a, lang)
    assert word_errors(a, a, lang).edits == 0
    assert there.edits == back.edits
    assert abs(there.length - back.length) <= there.edits <= max(there.length, back.length)


@pytest.mark.parametrize(
    ("reply", "lang", "said", "mixed"),
    [
        ("好" * 17 + " just relax", "zh", [], True),
        ("好" * 18 + " just relax", "zh", [], False),
        ("好 don't", "zh", [], False),
        ("Take it easy.", "zh", [], True),
        ("Say 加油 to her", "en", [], True),
        ("Say 謝謝 to her", "en", ["What is 谢谢?"], False),
        ("试试ＧＯＯＧＬＥ Maps", "zh", ["google maps坏了"], False),
        ("看 https://example.org/a/b 123 😀", "zh", [], False),
        ("", "en", [], False),
    ],
)
def test_mixing(reply, lang, said, mixed):
    assert mixes_languages(reply, lang, said) is mixed


@given(TEXTS, TEXTS, LANGS)
def test_an_echo_is_not_mixed_and_similarity_is_bounded(a, b, lang):
    assert not mixes_languages(a, lang, [b, a])
    assert (
        0
        <= trigram_similarity(a, b)
        == trigram_similarity(b, a)
        <= trigram_similarity(a, f" {a}\n")
        == 1
    )


def test_similarity():
    assert trigram_similarity("abcd", "BCDE") == 1 / 3
    assert trigram_similarity("我明白了", "我明白") == 1 / 2
    assert trigram_similarity("", "a") == trigram_similarity("好", "嗯") == 0


@given(st.text("abfyes 你們3", min_size=1).filter(str.strip), TEXTS)
def test_a_value_is_found_wherever_it_stands(value, around):
    assert contains_spelling(f"{around}\nit is {value}, {around}", [value])


def test_markup_that_means_something_stays():
    assert strip_markup("-5 is 2*3, #1 in C#") == "-5 is 2*3, #1 in C#"
    assert strip_markup("```py\nx\n```\n|a|b|\n|-|-|\n> ~~c~~ <b>d</b>👨‍👩‍👧") == "x. a b. c d"


@pytest.mark.slow
def test_importing_is_light():
    code = "import sys, avdialog.scoring.text_metrics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jiwer", "opencc", "torch", "transformers"} & set(loaded)
