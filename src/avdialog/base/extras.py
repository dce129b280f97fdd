"""Checks for optional packages, made without importing them."""

from importlib.util import find_spec

from avdialog.base.errors import UnavailableError


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raise, with the install command, unless all of `modules` are installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise UnavailableError(
            f"{purpose} needs {', '.join(missing)}, which is not installed.",
            f'run `pip install ".[{extra}]"` in your clone of avdialog.',
        )
