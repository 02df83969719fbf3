"""A small multi-label model that routes support tickets by their key words."""

import math
import re

WORDS = {
    "billing": {"charged", "refund", "invoice", "payment", "amount", "fee"},
    "delivery": {"parcel", "arrived", "tracking", "courier", "driver", "late"},
    "login": {"password", "sign", "signing", "account", "locked"},
}


def model(texts):
    found = [set(re.findall(r"\w+", text.lower())) for text in texts]
    return [{label: 1 / (1 + math.exp(2 - 3 * len(own & words))) for label, own in WORDS.items()} for words in found]
