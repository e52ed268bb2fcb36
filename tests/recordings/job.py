"""The script that is recorded in release-0.1.0.db.gz."""


def load_batch():
    return bytearray(3_000_000)


batches = [load_batch(), load_batch()]
