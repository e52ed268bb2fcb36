"""Keeps strings made in comprehensions and generators. Each marked line makes half the bytes of the one before."""

COUNT = 100
kept = [
    "l" * (160000 + number)  # /* @list */
    for number in range(COUNT)
]


def rows():
    for number in range(COUNT):
        yield "g" * (80000 + number)  # /* @generator */


kept.extend(rows())
kept.extend(
    "e" * (40000 + number)  # /* @expression */
    for number in range(COUNT)
)
kept.append({
    number: "d" * (20000 + number)  # /* @dict */
    for number in range(COUNT)
})
