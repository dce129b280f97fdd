"""A judged benchmark: is a model's advice right, and is it kind?"""

from typing import Literal

import avdialog


class Grade(avdialog.Output):
    reason: str  # not marked, so it stays in the run's folder
    right: bool = avdialog.submitted(description="Whether it agrees with the reference.")
    kindness: int = avdialog.submitted(ge=1, le=5, description="1 is rude, and 5 is warm.")


class Grader(avdialog.Judge):
    role = "grade"
    instructions = "You grade the advice that an assistant gave, against a reference answer."
    Output = Grade

    def applies_to(self, response):
        return bool(response.text.strip())


class Advise(avdialog.Task):
    def prompt_template(self):
        return "{prompt} Give a " + self.settings.length + " answer."

    def score(self, response):
        if "grade" not in response.verdicts:
            return None  # an empty reply
        grade = response.verdicts["grade"]
        kind_enough = grade.kindness >= self.settings.least_kindness
        return {"score": grade.right and kind_enough, "kindness": grade.kindness}


class Advice(avdialog.Benchmark):
    name = "advice"
    title = "Advice: right and kind answers to everyday worries"
    tasks = (
        Advise(
            "worries",
            "Everyday worries",
            "Advise someone who is worried",
            assessors=[Grader()],
            metrics=[avdialog.Metric("kindness", "The judge's rating", low=1, high=5)],
        ),
    )

    class Settings(avdialog.Settings):
        length: Literal["brief", "full"] = avdialog.setting("brief", decides="replies")
        least_kindness: int = avdialog.setting(3, decides="scores", ge=1, le=5)

    def question(self, row):
        return avdialog.Question(row["worry"], answer=row["advice"], audio=row.get("audio"))
