"""The package from `npm pack`, used from outside the checkout."""

import socket
import subprocess

from harness import Gateway, checkgate
from typescript.app import PACKAGE, THREAD, agent

SECRET = "a-secret-for-the-typescript-tests-0123456789"
COMMONJS = """
const { Annotation, DeltaChannel, START, StateGraph } = require("@langchain/langgraph");
const { CheckgateSaver } = require("checkgate");

const log = () => new DeltaChannel((log, writes) => [...log, ...writes.flat()], { snapshotFrequency: 2 });
const graph = new StateGraph(Annotation.Root({ log }))
  .addNode("step", (state) => ({ log: [state.log.length] }))
  .addEdge(START, "step")
  .compile({ checkpointer: new CheckgateSaver({ url: process.argv[1], namespace: process.argv[2] }) });
const turn = () => graph.invoke({ log: ["in"] }, { configurable: { thread_id: "t" } });
turn().then(turn).then(turn).then((state) => console.log(state.log.join()));
"""
TYPED = """
import { MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { CheckgateSaver } from "checkgate";
import { followThread } from "checkgate/browser";

new StateGraph(MessagesAnnotation).compile({ checkpointer: new CheckgateSaver({ url: "" }) });
followThread<{ n: number }>({ url: "", threadId: "t", onState: (state) => state.values.n?.toFixed() });
// @ts-expect-error
new CheckgateSaver({ url: 7411 });
"""


def node(app, *arguments):
    return subprocess.run(["node", *arguments], cwd=app, capture_output=True, text=True, timeout=60)


def test_a_run_goes_on_through_a_killed_gateway(app, start, postgres, redis):
    gateway = start(Gateway(database=postgres.create_database(), redis=redis.url, secret=SECRET))
    token = checkgate("token", f"--secret={SECRET}", "--namespace=default", "--rights=saver").stdout
    with agent(app, gateway.url, token) as go_on:
        gateway.kill()
        with socket.create_server(("127.0.0.1", gateway.port)) as stand_in:
            # Hanging up on one request proves that the run met the outage.
            stand_in.settimeout(60)
            go_on()
            stand_in.accept()[0].close()
        gateway.start()
    assert gateway.http.get(THREAD).json()["status"] == "interrupted"
    assert "AccessError" in node(app, "agent.mjs", gateway.url).stderr


def test_commonjs_reads_its_delta_snapshots(app, embedded_gateway, namespace):
    run = node(app, "--eval", COMMONJS, embedded_gateway.url, namespace)
    assert run.stdout == "in,1,in,3,in,5\n", run.stderr


def test_types_resolve_in_both_module_systems(app):
    files = ["typed.mts", "typed.cts"]
    for name in files:
        (app / name).write_text(TYPED)
    compiler = PACKAGE / "node_modules/typescript/bin/tsc"
    run = node(app, compiler, "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", *files)
    assert run.returncode == 0, run.stdout
