"""The model and the judge of stages 4 and 5."""

from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.judging.judge import Judge
from avdialog.mining.records import Manifest, Party
from avdialog.models.settings import Prices, RemoteSettings, Settings, components

MODEL, JUDGE = "model", "judge"


def needs_model() -> InputError:
    return InputError(
        "stages 4 and 5 need a model that hears and sees, and --model names none.",
        "give one such as --model gemini-3.8-flash, or stop before them with --until speakers.",
    )


class Crew:
    """The clients of the model and the judge.

    Only a cascade's `[answer]` part is used, since stage 2 does ASR and no TTS is needed.
    """

    def __init__(self, model: Settings | None, judge: Settings | None) -> None:
        given = {party: each for party, each in ((MODEL, model), (JUDGE, judge)) if each}
        self.settings = {party: each.answering for party, each in given.items()}
        self._stages = components(model.identity()) if model else {}
        self._judges = {p: Judge(each, cache=False, part=p) for p, each in self.settings.items()}
        self._records = {
            party: Party(label=each.label(), identity=each.identity())
            for party, each in self._judges.items()
        }
        if "hear" in self._stages:
            self._records[MODEL].identity["hears"] = False
        if len(given) == 2 and self.settings[MODEL] == self.settings[JUDGE]:
            self._judges[JUDGE] = self._judges[MODEL]  # so that its weights are loaded once
        self._hears: bool | None = None

    def sign(self, manifest: Manifest) -> None:
        """Record the models in the manifest. One that this command omits keeps its record."""
        manifest.model = self._records.get(MODEL, manifest.model)
        manifest.judge = self._records.get(JUDGE, manifest.judge)

    def prices(self, party: str) -> Prices | None:
        settings = self.settings.get(party, self.settings.get(MODEL))
        return settings.prices if isinstance(settings, RemoteSettings) else None

    def party(self, name: str, manifest: Manifest) -> Judge:
        """Return the client of the "model" or the "judge". The model is the default judge."""
        if MODEL not in self._judges:
            raise needs_model()
        if name == JUDGE and JUDGE not in self._judges and manifest.judge:
            raise InputError(
                f"this folder's judge is {manifest.judge.label}, and --judge names none.",
                "give it again, or name another to have every turn rated anew.",
            )
        return self._judges.get(name, self._judges[MODEL])

    async def check_for_contrast(self, manifest: Manifest) -> bool:
        """Return whether the model takes audio. Raise if it cannot run stage 5 at all."""
        if self._hears is None:
            model, judge = self.party(MODEL, manifest), self.party(JUDGE, manifest)
            label = model.settings.label
            if "see" in self._stages or "video" not in (await model.open()).takes:
                raise InputError(
                    f"{label} does not see video, and stage 5 asks what the picture adds.",
                    "give a --model that does, or stop before it with --until filter.",
                )
            await judge.open()
            self._hears = "hear" not in self._stages and await model.hears()
            if not self._hears:
                say(f"warning: {label} does not hear, so it reads the transcript. Items say so.")
            if judge is model:
                say(f"warning: {label} rates its own replies. --judge names another judge.")
        return self._hears

    async def close(self) -> None:
        for judge in self._judges.values():
            await judge.close()
