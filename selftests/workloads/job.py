# SPDX-License-Identifier: GPL-2.0
"""Keep the interpreter busy with JSON, regular expressions and sorting for some seconds."""

import json
import re
import sys
import time


def main(seconds: float) -> None:
    rows = [{"id": i, "name": f"item-{i * 7919 % 1000}", "tags": ["a", i]} for i in range(300)]
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        text = json.dumps(rows)
        assert len(re.findall(r'"item-(\d+)"', text)) == len(rows)
        sorted(json.loads(text), key=lambda row: str(row["name"]))


main(float(sys.argv[1]) if len(sys.argv) > 1 else 3)
