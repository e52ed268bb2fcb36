"""Each request loads the certificate authorities into a new SSL context, and leaves it in a reference cycle.

The collector counts objects and not bytes, so it comes late.
Right answer: tens of MiB of OpenSSL's memory, from the marked line.
"""

import ssl

import certifi


class Connection:
    def __init__(self):
        self.tls = ssl.create_default_context(cafile=certifi.where())  # /* @allocates */
        self.handlers = {"error": self.reset}

    def reset(self):
        pass


for request in range(100):
    Connection().reset()
