"""Dialogue profiles that a model writes from a counselling corpus, such as PsyQA or PsyDTCorpus."""

import json
from functools import cached_property
from itertools import zip_longest

from pydantic import PositiveInt

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError
from avdialog.base.labels import parse_language
from avdialog.base.tables import TableRow, read_table
from avdialog.base.validation import validate
from avdialog.benchmarks.multi.data.importers import Importer, Rows, ScriptSettings, draft_profiles
from avdialog.benchmarks.multi.data.rows import PROFILE
from avdialog.data.dataset import Source
from avdialog.models.client import LLMClient
from avdialog.models.registry import read_settings
from avdialog.reports.signature import full_label
from avdialog.runs.manifest import Party
from avdialog.runs.model_identity import MODEL, ModelIdentity

DEFAULT_SIZE = 100
MAX_CHARACTERS = 4000
#: By a column that only they have. Both are Chinese.
_CORPORA = {
    "questionid": (
        "PsyQA user agreement",
        'PsyQA: Sun, Lin, Zheng, Liu and Huang, "PsyQA: A Chinese Dataset for Generating Long '
        'Counseling Text for Mental Health Support", Findings of ACL 2021.',
    ),
    "normalizedtag": (
        "PsyDTCorpus terms",
        "PsyDTCorpus: the SoulChat2.0 project, South China University of Technology, "
        "https://github.com/scutcyr/SoulChat2.0. Its dialogues are themselves model-written.",
    ),
}


class Settings(ScriptSettings):
    #: The language to write in. By default `zh` for PsyQA and PsyDTCorpus.
    lang: str | None = None
    #: The column to read. By default `messages`, `question` with `description`, or `text`.
    text: str | None = None
    #: The licence, for the card. By default PsyQA's or PsyDTCorpus's, if it is one of them.
    licence: str | None = None
    #: The corpus's makers, for the card, with the same default.
    credit: str | None = None
    #: The most requests in flight. By default the model's own.
    concurrency: PositiveInt | None = None
    #: Leave out texts that give no valid profile, and count them in the card.
    skip_failed: bool = False


class MultiProfiles(Importer):
    OPTIONS = Importer.OPTIONS | {"settings", "model"}
    WANTS = "the JSON file of PsyQA or PsyDTCorpus, or a table with a text column"
    #: What the writer's server said of it, once the profiles are written.
    _answers: ModelIdentity | None = None

    @cached_property
    def _settings(self) -> Settings:
        return validate(Settings, self.config.settings or {}, "--set")

    @cached_property
    def _writer(self) -> LLMClient:
        if not self.config.model:
            raise InputError("no model is named to write the profiles.", "add --model M.")
        return LLMClient(read_settings(self.config.model), cache=True, part="writer")

    @cached_property
    def _corpus(self) -> list[TableRow]:
        path = self.table("corpus.jsonl", (".json", ".jsonl", ".csv", ".tsv"))
        return read_table(path, [self._settings.text] if self._settings.text else [])

    @cached_property
    def _terms(self) -> tuple[str, str] | None:
        """The licence and credit of a corpus that we know."""
        first = self._corpus[0] if self._corpus else ()
        return next((terms for column, terms in _CORPORA.items() if column in first), None)

    def about(self) -> Source:
        licence, credit = self._terms or (None, "Not stated.")
        answers: dict[Party, ModelIdentity] = {MODEL: self._answers} if self._answers else {}
        return Source(
            name="multi_profiles",
            description="model-written profiles from a counselling corpus, not MULTI-Bench",
            licence=self._settings.licence or licence,
            credit=self._settings.credit or credit,
            card="multi_profiles.md",
            notes=(
                f"The profiles and openings are model-written, by "
                f"{full_label(self._writer.settings.model_name, answers)}, "
                "and no person checked them.",
            ),
        )

    def read(self) -> Rows:
        given, writer = self._settings, self._writer
        accounts = dict(self.select(self._accounts(), lambda account: None, DEFAULT_SIZE))
        if not accounts:
            return {}
        if not given.lang and not self._terms:
            raise InputError("the corpus's language is not known.", "add, say, --set lang=en.")
        lang = parse_language(given.lang or "zh")
        drafts, self._answers = run_sync(draft_profiles(writer, accounts, lang, given.concurrency))
        if failed := [draft for draft in drafts.values() if draft.failed]:
            if not given.skip_failed:
                raise InputError(
                    f"{len(failed)} of {len(drafts)} profiles could not be written. "
                    f"{failed[0].key}: {failed[0].output['error']}",
                    "repeat the command, which asks only for these, or add --set skip_failed=true.",
                )
            self.skipped["texts for which the model gave no valid profile"] += len(failed)
        rows = [
            {
                "where": where,
                "lang": lang,
                "profile": {name: draft.output[name] for name in PROFILE},
                "topic": "emotional",
                "opening": {"text": draft.output["opening"], "emotion": draft.output["emotion"]},
            }
            for where, draft in drafts.items()
            if not draft.failed
        ]
        return {"dialogue": rows}

    def _accounts(self) -> list[tuple[str, str]]:
        """Where each help-seeker's words are, and their beginning."""
        texts = sorted((self._words(row), row.where) for row in self._corpus)
        accounts = []
        for (text, where), (following, _) in zip_longest(texts, texts[1:], fillvalue=("", "")):
            if not text:
                self.skipped["rows with no words of a help-seeker"] += 1
            # PsyDTCorpus's test file has each dialogue again for every turn.
            elif f"{following}\n".startswith(f"{text}\n"):
                self.skipped["rows that repeat another, or its beginning"] += 1
            else:
                accounts.append((where, text[:MAX_CHARACTERS]))
        return accounts

    def _words(self, row: TableRow) -> str:
        if self._settings.text:
            return row[self._settings.text]
        if "messages" in row:
            try:
                turns = json.loads(row["messages"])
                return "\n".join(turn["content"] for turn in turns if turn["role"] == "user")
            except (ValueError, KeyError, TypeError):
                problem = f'{row.where}: "messages" is not a list of turns.'
                raise InputError(problem, 'give each turn a "role" and a text "content".') from None
        if "question" in row:
            return f"{row['question']}\n{row.get('description', '')}".strip()
        if "text" in row:
            return row["text"]
        raise InputError(
            f"{row.where}: it has no messages, question or text, only {', '.join(row)[:200]}.",
            "name the column with --set text=COLUMN.",
        )
