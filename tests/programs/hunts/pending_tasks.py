"""Each read races a new task that waits for shutdown. The read wins, and the other task is never cancelled.

Right answer: about 20 MiB of tasks, coroutines and futures keeps growing, the largest part from the marked line.
The cause is that of https://github.com/aio-libs/aiokafka/issues/444
"""

import asyncio
import os


async def next_message(closing):
    closed = asyncio.create_task(closing.wait())  # /* @allocates */
    read = asyncio.create_task(asyncio.sleep(0, "message"))
    await asyncio.wait([read, closed], return_when=asyncio.FIRST_COMPLETED)
    return read.result()


async def main():
    closing = asyncio.Event()
    for _ in range(25_000):
        await next_message(closing)
    os._exit(0)  # A consumer like this runs until it is killed.


asyncio.run(main())
