"""DIVE's tables for a paper: decision, timing and quality by task."""

from avdialog.benchmarks.dive.scoring.scores import YIELD
from avdialog.benchmarks.dive.tasks import TASKS
from avdialog.benchmarks.paper_tables import PaperTable

_MEAN = "Mean is over the tasks in which the model has a score."


def _by_task(part: str) -> dict[str, str]:
    return {task: f"{task}.{part}" for task in TASKS} | {"Mean": part}


TABLES = (
    PaperTable(
        "Decision by task",
        {"Decision": _by_task("decision")},
        "Decision is the mean of the shares of speak slots answered and of silent slots kept, so "
        f"a task without silent slots has none. {_MEAN}",
    ),
    # Chatter is always in the window, so that rate never stands without the two that expose it.
    PaperTable(
        "Timing by task (window response rate)",
        {
            "Window response rate": _by_task("window_response_rate"),
            "Decision": {"Mean": "decision"},
            "False alarms": "false_alarms",
        },
        "Constant talk is always in the window, so read the rate beside decision and false "
        f"alarms. {_MEAN}",
    ),
    PaperTable(
        "Timing by task (latency)",
        {"Latency": _by_task("latency"), "Yield latency": YIELD},
        "Latency runs from a window's start to its answer, without early answers and missed "
        f"slots. Yield latency runs from an interruption to the model's silence. {_MEAN}",
    ),
    PaperTable(
        "Quality by task",
        {"Quality": _by_task("quality"), "Overall": "overall"},
        "Quality is the share of answers that are right, without missed slots. Overall is an F1 "
        f"of right answers, with half credit outside the window. {_MEAN}",
    ),
)
