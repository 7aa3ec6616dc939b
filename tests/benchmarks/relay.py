"""`relay.py LISTEN_PORT SERVER_PORT` is a VPN's distance and bandwidth between two ports on loopback.

Every byte is half a round trip late, a new connection loses a whole one as TCP's handshake would, and all
connections share the bandwidth of each direction. It plays neither loss nor slow start.
"""

import asyncio
import sys
import time
from contextlib import suppress

ROUND_TRIP, BITS_A_SECOND = 0.080, 50e6
_CHUNK, _CHUNKS_IN_FLIGHT = 32 * 1024, 64


class _Direction:
    def __init__(self):
        self._free_at = 0.0

    def arrival(self, size):
        self._free_at = max(self._free_at, time.monotonic()) + 8 * size / BITS_A_SECOND
        return self._free_at + ROUND_TRIP / 2


async def _carry(reader, writer, direction):
    in_flight = asyncio.Queue(_CHUNKS_IN_FLIGHT)

    async def take():
        with suppress(OSError):
            while chunk := await reader.read(_CHUNK):
                await in_flight.put((direction.arrival(len(chunk)), chunk))
        await in_flight.put(None)

    taking = asyncio.create_task(take())
    with suppress(OSError):
        while item := await in_flight.get():
            await asyncio.sleep(item[0] - time.monotonic())
            writer.write(item[1])
            await writer.drain()
    taking.cancel()
    writer.close()


async def _serve(listen_port, server_port):
    up, down = _Direction(), _Direction()

    async def relay(client_reader, client_writer):
        await asyncio.sleep(ROUND_TRIP)
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", server_port)
        await asyncio.gather(
            _carry(client_reader, server_writer, up), _carry(server_reader, client_writer, down)
        )

    async with await asyncio.start_server(relay, "127.0.0.1", listen_port, backlog=1024) as server:
        print("listening", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(*map(int, sys.argv[1:])))
