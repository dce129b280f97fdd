"""Unicode ranges of writing systems, for use inside a regular expression's `[...]`.

Scores depend on exactly which characters each user of these counts, so none may be widened.
"""

HAN_UNIFIED = "\u4e00-\u9fff"
#: The unified block, Extension A, and the hexagram symbols between the two.
HAN_COMMON = "\u3400-\u9fff"
HAN_COMPATIBILITY = "\uf900-\ufaff"
#: All of Han that is in the Basic Multilingual Plane.
HAN_BMP = f"\u3400-\u4dbf{HAN_UNIFIED}{HAN_COMPATIBILITY}"
#: Extensions B to H.
HAN_RARE = "\U00020000-\U000323af"
#: The two planes that are kept for Han, assigned or not.
HAN_PLANES = "\U00020000-\U0003ffff"
#: All of Han, with the numeral 〇.
HAN = f"\u3007{HAN_BMP}{HAN_RARE}"

KANA = "\u3040-\u30ff"
#: Without the middle dot and the long-vowel mark.
KANA_LETTERS = "\u3041-\u30fa"
#: The characters of everyday Chinese and Japanese.
CJK = f"{KANA}{HAN_COMMON}"
#: Ideographic punctuation, and the full-width forms of ASCII.
CJK_PUNCTUATION = "\u3000-\u303f\uff00-\uff65"

#: The blocks of Thai, Lao, Burmese and Khmer, which put no spaces between words.
SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
#: Their letters and marks, without digits.
SOUTHEAST_ASIAN_LETTERS = "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
#: Thai's consonants, and the few signs that follow them in its block.
THAI_LETTERS = "\u0e01-\u0e30"
TIBETAN = "\u0f00-\u0fff"

#: The Latin letters that remain in lower-cased text.
LATIN_LOWER = "a-z\xdf-\xf6\xf8-\u024f\u1e00-\u1eff"
#: The Latin, Greek and Cyrillic blocks that hold accented letters.
ACCENTED_ALPHABETS = "\xc0-\u04ff\u1e00-\u1fff"
COMBINING_ACCENTS = "\u0300-\u036f"
#: The vowel points that Hebrew and Arabic usually leave out, and Arabic's tatweel.
VOWEL_POINTS = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670"
