"""A fixed date for chat templates, so that a prompt is the same on every day."""

import json
from datetime import UTC, datetime

#: The date for chat templates, so that a prompt is the same every day. Llama 3's use it too when
#: they have no clock.
TODAY = datetime(2024, 7, 26, tzinfo=UTC)
_CLOCK = "strftime_now"
_DIRECTIVES = "aAbBcCdDeFgGhHIjklmMpPrRSTuUVwWxXyYzZf"


def with_fixed_date(source: str) -> str | None:
    """Return the template with a macro that fixes the date, or None if it reads no date.

    transformers lets no function into a template, so the macro looks each directive up.
    """
    if _CLOCK not in source:
        return None
    codes = [f"%{flag}{letter}" for letter in _DIRECTIVES for flag in ("", "-", "_", "^")]
    table = {code: TODAY.strftime(code) for code in codes} | {"%s": f"{TODAY.timestamp():.0f}"}
    return (
        f"{{% macro {_CLOCK}(format) %}}{{% set table = {json.dumps(table)} %}}"
        '{% for part in format.split("%%") %}{{ "" if loop.first else "%" }}'
        "{% set filled = namespace(text=part) %}{% for code in table %}"
        "{% set filled.text = filled.text.replace(code, table[code]) %}"
        "{% endfor %}{{ filled.text }}{% endfor %}{% endmacro %}\n"
    ) + source
