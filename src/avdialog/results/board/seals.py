"""The owner's signature on their verdicts in a Hub dataset, which a pull request cannot make.

It is a signature and no HMAC, since the Space has another token than the owner's. So the Space
holds only public keys, and no secret of the owner's.
"""

import hashlib
import hmac
import json
from collections.abc import Collection

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from huggingface_hub import get_token

FORMAT = 2
#: In a Space, the folder with a file named after each key that it trusts.
KEYS = "keys"


def seal_path(path: str) -> str:
    return f"{path.removesuffix('.json')}.seal"


def own_key(repo: str) -> str | None:
    """The public key of whoever is signed in."""
    return _private_key(repo).public_key().public_bytes_raw().hex() if get_token() else None


def seal_of(repo: str, path: str, content: bytes) -> bytes:
    signature = _private_key(repo).sign(_message(repo, path, content)).hex()
    return json.dumps({"format": FORMAT, "key": own_key(repo), "signature": signature}).encode()


def is_sealed(repo: str, path: str, content: bytes, seal: bytes, keys: Collection[str]) -> bool:
    """Whether one of `keys` sealed this content, for this place."""
    try:
        record = json.loads(seal)
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(record["key"]))
        key.verify(bytes.fromhex(record["signature"]), _message(repo, path, content))
    except (InvalidSignature, LookupError, RecursionError, TypeError, ValueError):
        return False
    return record["key"] in keys


def _private_key(repo: str) -> Ed25519PrivateKey:
    purpose = f"avdialog verdicts {repo.lower()}".encode()
    seed = hmac.digest((get_token() or "").encode(), purpose, "sha256")
    return Ed25519PrivateKey.from_private_bytes(seed)


def _message(repo: str, path: str, content: bytes) -> bytes:
    return json.dumps([repo.lower(), path, hashlib.sha256(content).hexdigest()]).encode()
