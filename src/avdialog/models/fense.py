"""The two models of FENSE (Zhou et al., 2022): a sentence embedding and a fluency error detector.

Preprocessing is that of the `aac-metrics` package.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.base.extras import require
from avdialog.models.fense_files import FenseFiles, no_detector, no_embedding

_DETECTOR_TOKENS = 64


@dataclass(frozen=True)
class Measure:
    """FENSE's two raw scores for one caption."""

    #: Mean cosine between the caption and each reference.
    similarity: float
    #: None without a detector.
    error_probability: float | None


class Fense:
    """FENSE's embedding and detector, on the CPU so that scores do not depend on the GPU."""

    def __init__(self, files: FenseFiles) -> None:
        require("torch", "FENSE", "torch", "transformers", "sentence_transformers")
        from sentence_transformers import SentenceTransformer

        from avdialog.models.hf.checkpoint import quieten

        quieten()
        try:
            self._embedding = SentenceTransformer(
                str(files.embedding), device="cpu", local_files_only=True
            )
        except Exception as error:
            raise no_embedding(str(files.embedding), error) from error
        try:
            self._detector = _Detector(files) if files.detector else None
        except Exception as error:
            raise no_detector(str(files.detector), error) from error

    def measure(self, caption: str, references: Sequence[str]) -> Measure:
        """Score a caption against its references."""
        if isinstance(references, str) or not references:
            raise ValueError("FENSE needs a list of at least one reference.")
        vectors = self._embedding.encode(
            [caption, *references], normalize_embeddings=True, show_progress_bar=False
        )
        return Measure(
            float((vectors[1:] @ vectors[0]).mean()),
            self._detector.error_probability(caption) if self._detector else None,
        )


class _Detector:
    """The fluency error detector: BERT with a linear layer on its first token."""

    def __init__(self, files: FenseFiles) -> None:
        import torch
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        saved = torch.load(files.detector, map_location="cpu", weights_only=True)
        options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        config = AutoConfig.from_pretrained(files.detector_base, **options)
        self._tokenizer = AutoTokenizer.from_pretrained(files.detector_base, **options)
        self._model = torch.nn.ModuleDict(
            {
                "encoder": AutoModel.from_config(config, trust_remote_code=False),
                "clf": torch.nn.Linear(config.hidden_size, saved["num_classes"]),
            }
        ).eval()
        # Old versions of transformers saved this constant among the weights.
        saved["state_dict"].pop("encoder.embeddings.position_ids", None)
        self._model.load_state_dict(saved["state_dict"])

    def error_probability(self, caption: str) -> float:
        import torch

        text = re.sub(r"[^\w\s]", "", caption).lower()
        tokens = self._tokenizer(
            text, truncation=True, max_length=_DETECTOR_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            first = self._model["encoder"](**tokens).last_hidden_state[0, 0]
            # Five outputs are kinds of error; the last is "any error".
            return float(self._model["clf"](first)[-1].sigmoid())
