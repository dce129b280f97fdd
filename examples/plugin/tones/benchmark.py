import avdialog

OPTIONS = ["the first", "the second"]


class Pitch(avdialog.Benchmark):
    name = "pitch"
    title = "Pitch: which of two tones is higher"
    tasks = ("wide", "narrow")

    def question(self, row):
        if row["higher"] not in (1, 2):
            raise ValueError('"higher" must be 1 or 2')
        return avdialog.Question(
            "Which tone is higher? A. the first B. the second. Answer with a letter.",
            answer=row["higher"] - 1,
            audio=row["clips"],
            guesses=["A", "B"],
        )

    def score(self, task, answer, reply):
        chosen = avdialog.parse_choices(reply, OPTIONS)
        return chosen == [answer] if chosen else None
