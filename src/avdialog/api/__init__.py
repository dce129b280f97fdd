"""The public verbs."""

import os

#: A path, or a name such as a spec or a Hub id.
Location = str | os.PathLike[str]
