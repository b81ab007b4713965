"""The floor for `serve`: a loop that scores nothing, and answers once Kafka has the call's body."""

import asyncio
import re
import sys

from confluent_kafka import Producer

_BODY = b'{"probabilities":{}}'
_ANSWER = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(_BODY), _BODY)


async def main(address, topic, _, port):
    producer = Producer({"bootstrap.servers": address, "enable.idempotence": True, "linger.ms": 0})

    async def answer(reader, writer):
        while True:
            try:
                head = await reader.readuntil(b"\r\n\r\n")
            except (asyncio.IncompleteReadError, ConnectionError):
                return
            if length := re.search(rb"(?i)content-length: (\d+)", head):
                producer.produce(topic, await reader.readexactly(int(length[1])))
                while not producer.poll(1):
                    pass
            writer.write(_ANSWER)

    await (await asyncio.start_server(answer, "127.0.0.1", int(port))).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
