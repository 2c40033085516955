"""Seeds as a function of where in a run they are used, so that no generator needs saving."""

import hashlib


def derive_seed(*place: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(place).encode()).digest()[:7], "big")
