"""Text that compresses as prose does."""

import random
import re
from pydoc_data.topics import topics

# Python's reference manual ships with it. Drawing from it gives words their natural frequencies, and no repeats
# of sentences for a compressor to find.
_WORDS = re.findall(r"[A-Za-z]+[,.]?", " ".join(topics.values()))


class Prose:
    def __init__(self):
        self._random = random.Random(7411)

    def __call__(self, characters):
        """New text of exactly this length."""
        words = self._random.choices(_WORDS, k=characters // 5 + 1)
        text = " ".join(words)[:characters]
        return text if len(text) == characters else text + self(characters - len(text))
