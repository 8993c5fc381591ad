"""Runs beside the package that openapi-python-client generated."""

import sys

from generated import Client
from generated.api.checkpoints import get_latest_checkpoint, list_checkpoints, post_checkpoint
from generated.models import Checkpoint, CheckpointPage, Code, NewCheckpoint, NewCheckpointValues, Problem, Saved

client = Client(sys.argv[1], httpx_args={"trust_env": False})
namespace = sys.argv[2]

missing = get_latest_checkpoint.sync(namespace, "t", client=client)
assert isinstance(missing, Problem)
assert missing.code is Code.NOT_FOUND

for step in (1, 2):
    body = NewCheckpoint(values=NewCheckpointValues.from_dict({"step": step}))
    saved = post_checkpoint.sync(namespace, "t", client=client, body=body)
    assert isinstance(saved, Saved)

latest = get_latest_checkpoint.sync(namespace, "t", client=client)
page = list_checkpoints.sync(namespace, "t", client=client, limit=10)
assert isinstance(latest, Checkpoint)
assert isinstance(page, CheckpointPage)
print(latest.values["step"], [item.values["step"] for item in page.items])
