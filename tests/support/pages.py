"""Reading what a report's page holds, without a browser."""

import json
import re
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text(), re.DOTALL)[1])


def rows_of(page, run=0):
    """Each row with its question and prompt, by its key and any variant."""
    data, found = data_of(page), {}
    for row in data["runs"][run]["rows"]:
        question = data["questions"][row["question"]]
        prompt = dict(data["prompts"][row["prompt"]]) if "prompt" in row else None
        name = f"{question['key']} {row.get('variant', '')}".strip()
        found[name] = row | {"question": question, "prompt": prompt}
        found[name]["given"] = (
            [words for words, _ in data["given"][row["given"]]] if "given" in row else None
        )
    return found


def path_of(url):
    assert url.startswith("file:")
    return Path(url2pathname(urlparse(url).path))
