"""A producer outruns eight consumers, so a bounded queue of 20 MiB fills, stays full, and is drained at the end."""

import asyncio
import zlib


async def checksum(message):
    await asyncio.sleep(0.002)
    return zlib.crc32(message)


async def consume(queue):
    while True:
        message = await queue.get()
        await asyncio.wait_for(checksum(message), timeout=60)
        queue.task_done()


async def main():
    queue = asyncio.Queue(maxsize=400)
    consumers = [asyncio.create_task(consume(queue)) for _ in range(8)]
    for number in range(3000):
        await queue.put(number.to_bytes(4, "little") * 12_500)
    await queue.join()
    for consumer in consumers:
        consumer.cancel()
    await asyncio.gather(*consumers, return_exceptions=True)


asyncio.run(main())
