"""One line keeps small objects. Another makes many more, which open most of the new arenas, but keeps none.

Right answer: about 45 MiB keeps growing at the marked line, and nothing at the call of json.loads.
"""

import json
import time

AUDIT = {}
CATALOG = json.dumps([{"sku": number, "title": f"article {number}", "price": number / 7} for number in range(2000)])


def serve(order):
    for item in range(300):
        AUDIT[f"order-{order}-item-{item}"] = {"item": item, "at": time.time()}  # /* @allocates */
    return len(json.loads(CATALOG))


for order in range(500):
    serve(order)
    time.sleep(0.001)
