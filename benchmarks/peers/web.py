"""River behind FastAPI. It writes each prediction to Kafka, but does not wait for the broker."""

import json
import sys
from pathlib import Path
from typing import Any

import uvicorn
from confluent_kafka import Producer
from fastapi import FastAPI

from benchmarks.peers.models import Mixed


def main(address, topic, training, port):
    events = list(map(json.loads, Path(training).read_text().splitlines()))
    names = [name for name in events[0] if name not in ("id", "y")]
    model = Mixed([name for name in names if len({event[name] for event in events}) > 50])
    app, producer = FastAPI(), Producer({"bootstrap.servers": address, "enable.idempotence": True})

    def attributes(event):
        return {name: event[name] or 0 for name in names}

    for event in events:
        model.learn_one(attributes(event), event["y"])

    @app.get("/readyz")
    async def ready():
        return "ok"

    @app.post("/predict")
    async def predict(event: dict[str, Any]):
        probabilities = model.predict_proba_one(attributes(event))
        answer = {"id": event["id"], "probabilities": probabilities, "attributes": event}
        producer.produce(topic, json.dumps(answer), event["id"])
        producer.poll(0)
        return answer

    uvicorn.run(app, port=int(port), log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
