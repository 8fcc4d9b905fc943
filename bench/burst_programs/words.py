"""A mix of what Python programs do: parsing, dictionaries, sorting, objects and arithmetic."""

import collections
import difflib
import json
import random
import re
import sys


def one_round(generator: random.Random) -> int:
    words = ["".join(generator.choices("abcdefgh", k=generator.randint(2, 7))) for _ in range(4000)]
    counts = collections.Counter(re.findall(r"[a-d]\w+", " ".join(words)))
    records = json.loads(json.dumps([{"word": word, "count": count} for word, count in counts.items()]))
    records.sort(key=lambda record: (-record["count"], record["word"]))
    likeness = difflib.SequenceMatcher(None, "".join(words[:120]), "".join(words[60:180]), autojunk=False).ratio()
    return len(records) + int(1000 * likeness) + sum(i * i % 7 for i in range(20000))


generator = random.Random(1)
print(sum(one_round(generator) for _ in range(int(sys.argv[1]))))
