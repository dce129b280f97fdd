"""Notes on a reply that scoring has to recognise, without loading any adapter."""

AUDIO_CUT = "audio was longer than the model takes, so its end was cut"
IGNORED = "the server counted too few tokens to have read the media; see `avdialog doctor`"
#: The notes which mean that part of the input was cut or ignored.
TRUNCATING: frozenset[str] = frozenset({AUDIO_CUT, IGNORED})
