"""Paired differences between runs: the gain from video, and cascade against end-to-end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from avdialog.benchmarks.interface import Basis
from avdialog.benchmarks.partner.cliff import samples
from avdialog.benchmarks.partner.diagnostics import figures, marks_of
from avdialog.benchmarks.partner.marks import ACCURACY, EQUAL, OVERALL, TEXT_OVERALL, Marks
from avdialog.benchmarks.partner.tasks import NEXT_TURN
from avdialog.models.settings import components, system_of
from avdialog.runs.manifest import Manifest, differences
from avdialog.scoring.figures import PERCENT, Detail, Figure, paired
from avdialog.scoring.ratings import RANGE

_END_TO_END = "end_to_end"


@dataclass(frozen=True)
class _System:
    """A run under comparison, with its display name and item scores."""

    run: Basis
    name: str
    marks: Sequence[Marks]

    @property
    def model(self) -> dict[str, Any]:
        """The settings and facts that identify the model, ignoring any dropped modality."""
        record = self.run.manifest.model
        return {**record.settings, "drop": None, "facts": record.facts}

    @property
    def drop(self) -> str | None:
        return self.run.manifest.model.settings.get("drop")

    @property
    def kind(self) -> str | None:
        unknown = self.run.manifest.model.imported or self.model["model"].startswith("baseline:")
        return None if unknown else system_of(self.model)


def between(runs: Sequence[Basis]) -> dict[str, Detail]:
    """Return the tables that compare runs: gain from video, cascade minus end-to-end, and ranks."""
    systems: list[_System] = []
    for run in (run for run in runs if NEXT_TURN in run.items):
        drop = run.manifest.model.settings.get("drop")
        name = run.manifest.model.label + (f" without {drop}" if drop else "")
        if any(each.name == name for each in systems):
            name += f" ({len(systems) + 1})"
        systems.append(_System(run, name, marks_of(run)))
    pairs = list(permutations(systems, 2))
    video_pairs = [
        (a, b) for a, b in pairs if a.model == b.model and (a.drop, b.drop) == (None, "video")
    ]
    cascade_pairs = [
        (a, b)
        for a, b in pairs
        if a.kind not in (None, _END_TO_END) and b.kind == _END_TO_END and a.drop == b.drop
    ]
    parts = [
        f"{each.name} is {each.kind}: "
        + ", ".join(f"{stage} {spec}" for stage, spec in components(each.model).items())
        + "."
        for each in systems
        if any(each is one for pair in cascade_pairs for one in pair)
    ]
    found = {
        "gain_from_video": _paired_table("Gain from video", video_pairs, []),
        "cascades": _paired_table("Cascade minus end-to-end", cascade_pairs, parts),
        "ranks": _rank_table(systems),
    }
    return {name: detail for name, detail in found.items() if detail.rows or detail.notes}


def _paired_table(title: str, pairs: Sequence[tuple[_System, _System]], notes: list[str]) -> Detail:
    rows, notes = {}, list(notes)
    for first, second in pairs:
        name, manifests = (
            f"{first.name} minus {second.name}",
            (first.run.manifest, second.run.manifest),
        )
        if unlike := differences(*map(_input_conditions, manifests)):
            notes.append(f"{name} is not paired: {'; '.join(unlike)}.")
            continue
        keys = {each.item.key for each in first.marks} & {each.item.key for each in second.marks}
        ones, others = ([m for m in s.marks if m.item.key in keys] for s in (first, second))
        metrics = [OVERALL, TEXT_OVERALL, ACCURACY]
        if _judge_labels(manifests[0]) != _judge_labels(manifests[1]):
            metrics = [ACCURACY]
            notes.append(f"{name}: their judges differ, so only accuracy is paired.")
        gaps = {
            metric: paired(
                samples(ones, metric),
                samples(others, metric),
                PERCENT if metric == ACCURACY else RANGE,
            )
            for metric in metrics
        }
        rows[name] = {metric: gap for metric, gap in gaps.items() if gap.n}
    return Detail(title, {name: row for name, row in rows.items() if row}, notes=notes)


def _rank_table(systems: Sequence[_System]) -> Detail:
    """Rank the complete runs that had the same items and judges as the first of them."""
    complete = [s for s in systems if not any(trial.left_out for trial in s.run.trials)]
    scored = [(s, found) for s in complete if OVERALL in (found := figures(s.marks))]
    alike = {s.name: found for s, found in scored if _ranking_key(s) == _ranking_key(scored[0][0])}
    rows: dict[str, dict[str, Figure]] = {name: {} for name in alike}
    for total in (OVERALL, EQUAL):
        for name, found in alike.items():
            own = found[total].value or 0
            rank = 1 + sum((other[total].value or 0) > own for other in alike.values())
            rows[name] |= {total: found[total], f"rank by {total}": Figure(rank, n=len(alike))}
    return Detail("Ranks under the paper's weights and equal ones", rows if len(rows) > 1 else {})


def _ranking_key(system: _System) -> object:
    """Return what must be equal for runs to be ranked together."""
    manifest = system.run.manifest
    return (
        _input_conditions(manifest),
        _judge_labels(manifest),
        {each.item.key for each in system.marks},
    )


def _input_conditions(manifest: Manifest) -> Mapping[str, Any]:
    """Return the data, voice, prompts and input mode, which must be equal for runs to be paired."""
    return {
        "data": manifest.data.tasks[NEXT_TURN].fingerprint,
        "voice": manifest.data.source.voice,
        "prompts": manifest.prompts and manifest.prompts.digest,
        "input": manifest.conditions.get("input"),
    }


def _judge_labels(manifest: Manifest) -> Mapping[str, str]:
    return {role: each.label for role, each in manifest.assessors.items() if each.judge}
