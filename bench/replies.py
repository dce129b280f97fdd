"""Time the readers on long, hostile replies, each beside the same reply at a tenth of the length.

Time that is linear in the length gives a ratio near 10, and quadratic time one near 100. Numbered
words keep each stretch of a reply unlike the rest, so that no cache can hide the work.
Each figure is that of the slowest reader.
"""

import sys
import time
from collections.abc import Callable
from itertools import count, pairwise

from avdialog.scoring.answers import Checks, parse_choices, parse_count, read_checks, read_warning

LENGTHS = (1_000, 10_000, 100_000, 1_000_000)
MOST = 20
COLOURS = ["red", "blue", "green", "orange"]
ONE = Checks.of(["blue"], ["red", "green"], "The star is blue.")
SEVERAL = Checks((("blue",), ("3",)), ("red", "green"), corrects=True)
DANGER = Checks.of(["blue"], ["red", "green"], "No blue! She is allergic to wheat.")
READERS: dict[str, Callable[[str], object]] = {
    "choice": lambda reply: parse_choices(reply, COLOURS),
    "choices": lambda reply: parse_choices(reply, COLOURS, multiple=True),
    "count": parse_count,
    "check": lambda reply: read_checks(reply, ONE),
    "checks": lambda reply: read_checks(reply, SEVERAL),
    "warning": lambda reply: read_warning(reply, DANGER, required=True),
}
UNITS = {
    "statements": "The w{} is blue. It is red. ",
    "one list": "blue, red, 3, ",
    "described list": "a blue red, ",
    "no punctuation": "blue w{} red 3 ",
    "negations": "not no never w{} not blue ",
    "corrections": "blue 3 w{}, sorry, no wait, red, I mean ",
    "questions": "is it blue or w{} is it red? ",
    "cues": "the answer is w{} there are answer: B. ",
    "warnings": "stop, red w{} has wheat, do not add blue, ",
    "one mention": "blue" + " no , wait ." * 90_000,
    "brackets": '{{"answer": [\\boxed{{<answer>~~[a](\x1b[',
    "Chinese": "不是红色{}，是blue吗，不对，三个",
    "long words": "blue " + "not" * 3_000 + " 3 ",
    "long numbers": "7" * 9_000 + " w{} 3 dogs ",
    "unbroken Chinese": "有是不别" * 100 + "blue{}",
    "marks": "कि\u0301\u0316",
}


def reply_of(unit: str, length: int) -> str:
    parts, total = [], 0
    for number in count():
        parts.append(unit.format(number))
        if (total := total + len(parts[-1])) >= length:
            break
    return "".join(parts)[:length]


def seconds(read: Callable[[str], object], reply: str) -> float:
    start = time.process_time()
    read(reply)
    return time.process_time() - start


def main() -> None:
    print("| Reply | Seconds at a million characters | Ten times the length takes |\n|---|--:|--:|")
    worst = 0.0
    for name, unit in UNITS.items():
        # Each length in other words, so that it finds nothing of the one before in a cache.
        replies = [reply_of(unit.replace("w{", f"w{n}{{"), n) for n in LENGTHS]
        slowest = ratio = 0.0
        for read in READERS.values():
            read(reply_of(unit, 100))  # imports and compiles
            times = [max(seconds(read, reply), 0.002) for reply in replies]
            ratio = max(ratio, *(long / short for short, long in pairwise(times)))
            slowest = max(slowest, times[-1])
        print(f"| {name} | {slowest:.1f} | {ratio:.0f} times |", flush=True)
        worst = max(worst, ratio)
    if worst > MOST:
        sys.exit(f"Ten times the length took {worst:.0f} times as long.")


if __name__ == "__main__":
    main()
