"""Code that does little but make Python objects: objects.py WORKLOAD [ROUNDS]. It prints a checksum."""

import json
import sys


class Point:
    def __init__(self, x, y):
        self.x = x
        self.y = y


def temporaries(rounds):
    """Numbers, strings and small containers that die at once."""
    total = 0
    for number in range(1000, 1000 + rounds * 60000):
        point = Point(number * 3, str(number))
        record = {"point": point, "pair": (number + 1, number / 2), "list": [point.y + "!"]}
        total += len(record["list"][0])
    return total


def batches(rounds):
    """Many thousands of objects that die together."""
    text = json.dumps([{"id": 1000 + number, "text": f"text {number}", "scores": [number / 3, number / 7]}
                       for number in range(5000)])
    return sum(len(json.loads(text)) for _ in range(rounds * 5))


def growth(rounds):
    """Objects that are all kept."""
    kept = {}
    for number in range(rounds * 5000):
        kept[f"user-{number}"] = Point(number, [float(number + step) for step in range(20)])
    return len(kept)


WORKLOADS = {workload.__name__: workload for workload in (temporaries, batches, growth)}

if __name__ == "__main__":
    print(WORKLOADS[sys.argv[1]](int(sys.argv[2]) if len(sys.argv) > 2 else 100))
