"""One voice made of an engine for each language."""

from avdialog.models.speech.engine import BaseVoice, Engine
from avdialog.models.speech.text import language
from avdialog.models.speech.voice import Fluency


class Polyglot(BaseVoice):
    """A voice with an engine for each language. `default`, if given, speaks all others."""

    def __init__(
        self, name: str | None, default: Engine | None, engines: dict[str, Engine]
    ) -> None:
        self._default, self._engines = default, engines
        self._all = [*filter(None, [default]), *engines.values()]
        names = [f"{lang}:{engine.name}" for lang, engine in sorted(engines.items())]
        self.name = name or "+".join([default.name, *names] if default else names)
        self.clones = all(engine.clones for engine in self._all)
        self.cacheable = all(engine.cacheable for engine in self._all)

    @property
    def concurrency(self) -> int:
        return max(engine.concurrency for engine in self._all)

    @concurrency.setter
    def concurrency(self, count: int) -> None:
        for engine in self._all:
            engine.concurrency = count

    def fluency(self, lang: str) -> Fluency | None:
        engine = self._engines.get(language(lang), self._default)
        return engine.fluency(lang) if engine else None

    def engine_for(self, lang: str) -> Engine:
        return self._engines.get(lang, self._all[0])

    async def close(self) -> None:
        for engine in self._all:
            await engine.close()
