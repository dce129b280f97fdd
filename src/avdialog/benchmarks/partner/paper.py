"""Partner-Bench's tables for a paper: the dimensions, their totals, and the context curve."""

from collections.abc import Iterator
from functools import partial

from avdialog.benchmarks.paper_tables import Figure, PaperTable, Reference, ScoredRun
from avdialog.benchmarks.partner.protocol import HUMAN, plan_context_sweep
from avdialog.benchmarks.partner.scoring import diagnostics
from avdialog.benchmarks.partner.scoring import scores as scoring
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE, NEXT_TURN
from avdialog.data.items import first_groups
from avdialog.scoring.statistics import score_name

_HEADINGS = {
    scoring.IQ: "IQ",
    scoring.EQ_L: "Linguistic EQ",
    scoring.EQ_P: "Prosodic EQ",
    scoring.OVERALL: "Overall",
    scoring.TEXT_OVERALL: "Text overall",
    scoring.ACCURACY: "Accuracy",
}
_OVERALL = "Overall is half IQ, a quarter linguistic EQ and a quarter prosodic EQ."


def _name(figure: str, task: str = NEXT_TURN) -> str:
    """Return the name in a run of one of a task's dimensions or totals."""
    return task if figure == scoring.OVERALL else score_name(task, figure)


def _real_turns(run: ScoredRun) -> Reference | None:
    arm, every = run.inputs.trials[0].arms.get(HUMAN), run.inputs.items.get(NEXT_TURN, ())
    items = [item for item in every if arm and item.key in arm.replies]
    if not (arm and items):
        return None
    label, whose = {
        frozenset([False]): ("Human", "the next turn that the person really spoke"),
        frozenset([True]): ("Scripted reference", "the next turn of a generated script"),
    }.get(
        frozenset(item.hidden["speech"] == "synthetic" for item in items),
        ("Recorded and scripted reference", "the data's own next turn"),
    )
    figures = diagnostics.score_figures(list(scoring.item_scores(items, arm)))
    among = f" It has {len(items)} of the {len(every)} items." if len(items) < len(every) else ""
    return Reference(
        label,
        {_name(name): figure for name, figure in figures.items()},
        f"{label} is {whose}, scored in the same way and never ranked.{among}",
        partial=bool(arm.left_out),
    )


def _curve(task: str, run: ScoredRun) -> Iterator[Figure]:
    detail, manifest = run.details.get(diagnostics.CURVES[task]), run.inputs.manifest
    if not (detail and detail.rows):
        return
    asked = first_groups(run.inputs.items[task], manifest.data.tasks[task].in_arms)
    # No signature has the lengths, which decide the items that take part.
    items = plan_context_sweep(task, asked, manifest.settings["cliff"]).items
    metric = detail.facts["metric"]
    for length, row in detail.rows.items():
        yield Figure(
            length,
            _name(metric, task),
            row[metric],
            order=(list(_HEADINGS).index(metric), int(length.split()[0])),
            group=_HEADINGS[metric] + (", evidence first" if task == EARLY_EVIDENCE else ""),
            partial=row[metric].n < len(items),
            items=frozenset([manifest.data.tasks[task].fingerprint, *(item.key for item in items)]),
        )


def _curve_notes(task: str, run: ScoredRun) -> Iterator[str]:
    if detail := run.details.get(diagnostics.CURVES[task]):
        notes = filter(None, (detail.finding, *detail.notes))
        # The table has no differences.
        yield from (note for note in notes if not note.startswith(diagnostics.PAIRED))


def _curve_table(task: str, caption: str, note: str) -> PaperTable:
    columns = {"Context": partial(_curve, task)}
    return PaperTable(caption, columns, note, by_system=True, run_notes=partial(_curve_notes, task))


TABLES = (
    PaperTable(
        "The seven dimensions",
        {
            **{
                _HEADINGS[group]: {name.capitalize(): _name(name) for name in dimensions}
                for group, dimensions in scoring.GROUPS.items()
            },
            "Overall": NEXT_TURN,
        },
        f"Points are 20 times a judge's rating from 1 to 5. {_OVERALL}",
        by_system=True,
        reference=_real_turns,
    ),
    PaperTable(
        "Groups and totals",
        {heading: _name(name) for name, heading in _HEADINGS.items()},
        f"A group is the mean of its dimensions. {_OVERALL} Text overall is two thirds IQ and a "
        "third linguistic EQ. Accuracy is the share of replies that pass their item's checks.",
        by_system=True,
        reference=_real_turns,
    ),
    _curve_table(
        NEXT_TURN,
        "The context curve",
        "Each column has the same items, with only that many of their last turns.",
    ),
    _curve_table(
        EARLY_EVIDENCE,
        "The context curve, with the evidence first",
        "Each column has the same items, with their first turn and then their last ones.",
    ),
)
