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
    run: Basis
    name: str
    marks: Sequence[Marks]

    @property
    def model(self) -> dict[str, Any]:
        """All that makes it this model, but for what was dropped."""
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
    systems: list[_System] = []
    for run in (run for run in runs if NEXT_TURN in run.items):
        drop = run.manifest.model.settings.get("drop")
        name = run.manifest.model.label + (f" without {drop}" if drop else "")
        name += f" ({len(systems) + 1})" if any(each.name == name for each in systems) else ""
        systems.append(_System(run, name, marks_of(run)))
    pairs = list(permutations(systems, 2))
    seeing = [
        (a, b) for a, b in pairs if a.model == b.model and (a.drop, b.drop) == (None, "video")
    ]
    stages = [
        (a, b)
        for a, b in pairs
        if a.kind not in (None, _END_TO_END) and b.kind == _END_TO_END and a.drop == b.drop
    ]
    parts = [
        f"{each.name} is {each.kind}: "
        + ", ".join(f"{stage} {spec}" for stage, spec in components(each.model).items())
        + "."
        for each in systems
        if any(each is one for pair in stages for one in pair)
    ]
    found = {
        "gain_from_video": _differences("Gain from video", seeing, []),
        "cascades": _differences("Cascade minus end-to-end", stages, parts),
        "ranks": _ranks(systems),
    }
    return {name: detail for name, detail in found.items() if detail.rows or detail.notes}


def _differences(title: str, pairs: Sequence[tuple[_System, _System]], notes: list[str]) -> Detail:
    rows, notes = {}, list(notes)
    for first, second in pairs:
        name, manifests = (
            f"{first.name} minus {second.name}",
            (first.run.manifest, second.run.manifest),
        )
        if unlike := differences(*map(_asked, manifests)):
            notes.append(f"{name} is not paired: {'; '.join(unlike)}.")
            continue
        keys = {each.item.key for each in first.marks} & {each.item.key for each in second.marks}
        ones, others = ([m for m in s.marks if m.item.key in keys] for s in (first, second))
        metrics = [OVERALL, TEXT_OVERALL, ACCURACY]
        if _judges(manifests[0]) != _judges(manifests[1]):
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


def _ranks(systems: Sequence[_System]) -> Detail:
    """Of the complete runs that had the same items and judges as the first of them."""
    whole = [s for s in systems if not any(trial.left_out for trial in s.run.trials)]
    scored = [(s, found) for s in whole if OVERALL in (found := figures(s.marks))]
    alike = {s.name: found for s, found in scored if _terms(s) == _terms(scored[0][0])}
    rows: dict[str, dict[str, Figure]] = {name: {} for name in alike}
    for total in (OVERALL, EQUAL):
        for name, found in alike.items():
            own = found[total].value or 0
            rank = 1 + sum((other[total].value or 0) > own for other in alike.values())
            rows[name] |= {total: found[total], f"rank by {total}": Figure(rank, n=len(alike))}
    return Detail("Ranks under the paper's weights and equal ones", rows if len(rows) > 1 else {})


def _terms(system: _System) -> object:
    manifest = system.run.manifest
    return _asked(manifest), _judges(manifest), {each.item.key for each in system.marks}


def _asked(manifest: Manifest) -> Mapping[str, Any]:
    return {
        "data": manifest.data.tasks[NEXT_TURN].fingerprint,
        "voice": manifest.data.source.voice,
        "prompts": manifest.prompts and manifest.prompts.digest,
        "input": manifest.conditions.get("input"),
    }


def _judges(manifest: Manifest) -> Mapping[str, str]:
    return {role: each.label for role, each in manifest.assessors.items() if each.judge}
