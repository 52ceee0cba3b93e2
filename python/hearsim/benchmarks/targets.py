"""The values of `target_ratio` and `target_aes_ctr_calls` in the JSON of `hear bench`.

Scripts may read these released fields. No table or plot shows them.
"""

from fnmatch import fnmatchcase

# Least ratio to AES-128-CTR at 256 KiB, by kernel name.
_RATIO_TARGETS = {
    **{f"int*-{op}-encrypt": 0.5 for op in ("sum", "xor")},
    **{f"int*-{op}-decrypt": 1.0 for op in ("sum", "xor")},
    **{f"float32-hfp-{step}": 0.5 for step in ("encrypt", "decrypt", "add")},
    **{f"float64-hfp-{step}": 0.25 for step in ("encrypt", "decrypt", "add", "gamma2-*")},
    "float32-hfp-gamma2-*": 0.25,
    "float32-aligned-encrypt": 0.35,
    "float32-aligned-decrypt": 0.6,
    **{f"float{bits}-scaled-encrypt": 0.7 for bits in (32, 64)},
    **{f"float{bits}-scaled-decrypt": 1.3 for bits in (32, 64)},
    "*float16-scaled-??crypt": 0.5,
    "*-scaled-gamma*": 0.35,
    "*float16-hfp-??crypt": 0.3,
    "*float16-aligned-??crypt": 0.3,
    "float32-aligned-ranks1024-*": 0.3,
    "float32-fixed-??crypt": 0.6,
    "int32-sum-verified-*": 0.35,
    "int32-prod-*": 0.25,
    "float32-hfp-prod-*": 0.05,
    "float32-hfp-loguniform-*": 0.05,
    "float32-hfp-log-??crypt": 0.03,
    "float32-exact-??crypt": 0.06,
}
# Most time for a round trip of 16 B, in OpenSSL calls of that size.
CALL_TARGETS = {"int32-sum-round-trip": 5.0, "float32-hfp-round-trip": 5.0}


def ratio_target(name: str) -> float | None:
    return next((t for pattern, t in _RATIO_TARGETS.items() if fnmatchcase(name, pattern)), None)
