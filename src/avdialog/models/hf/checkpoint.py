"""Loading of a checkpoint's configuration and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from avdialog.base.errors import InputError
from avdialog.models.hf.devices import announce, placement, refuse_offload
from avdialog.models.hf.errors import explained
from avdialog.models.hf.sources import Source, find_source


@dataclass(frozen=True)
class Checkpoint:
    """A model's files and its transformers configuration."""

    source: Source
    config: Any

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def local(self) -> bool:
        return self.source.commit is None

    @cached_property
    def revision(self) -> str:
        """Return the Hub commit, or the digest of a local folder."""
        return self.source.revision()

    def load(self, loader: Any, **options: Any) -> Any:
        """Call `loader.from_pretrained` on this commit, never running the repository's code."""
        pinned = {} if self.local else {"revision": self.revision}
        with explained(self.name):
            return loader.from_pretrained(self.name, trust_remote_code=False, **pinned, **options)

    def load_weights(
        self, loader: Any, device: str, dtype: str, config: Any = None, **options: Any
    ) -> Any:
        """Load the model on `device`, a result of `pick_device`. Raise if weights are missing."""
        announce(self.name, device, dtype)
        model, report = self.load(
            loader,
            config=config or self.config,
            dtype=dtype,
            output_loading_info=True,
            # Otherwise the error only points at a log that is switched off.
            ignore_mismatched_sizes=True,
            **placement(device),
            **options,
        )
        if device == "auto":
            refuse_offload(self.name, getattr(model, "hf_device_map", None) or {"": model.device})
        # transformers fills these with random numbers and carries on.
        absent = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
        if absent:
            raise InputError(
                f"{self.name}: {len(absent)} of the weights of {type(model).__name__} are missing "
                f"or have the wrong shape, such as {absent[0]}.",
                "download or save the complete checkpoint again.",
            )
        return model.eval()


def open_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Read the configuration of a Hub id or a folder. No weights are fetched yet."""
    return read_checkpoint(find_source(name, revision))


def read_checkpoint(source: Source) -> Checkpoint:
    """Read a source's configuration. Raise if it is an adapter."""
    if source.adapter_config:
        raise InputError(
            f"{source.name} is an adapter, which only a chat model can load.",
            "merge it into its base model, and name the result.",
        )

    from transformers import AutoConfig

    quieten()
    with explained(source.name):
        config = AutoConfig.from_pretrained(
            source.name, revision=source.commit, trust_remote_code=False
        )
    return Checkpoint(source, config)


def quieten() -> None:
    """Silence the warnings and weight-loading bars of transformers."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    # `disable_progress_bar` would also hide the Hub's download bars, which are worth seeing.
    logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
