"""The long form of the ledger, and the measurement of each fault. Start it with `tests/run faults --help`."""

import argparse
import random
import shutil
import time

from faults.catalogue import faults_for
from faults.deployment import Deployment, sql_alone
from faults.ledger import Ledger
from faults.trial import run_fault
from harness import Postgres
from harness.process import log_folder

FAULTS_A_LEDGER = 4


def soak(postgres, options):
    """Takes one deployment through faults drawn at random."""
    print(f"seed {options.seed}")
    chance = random.Random(options.seed)
    deadline = time.monotonic() + options.minutes * 60
    ledgers = []
    with Deployment(postgres, options.gateways) as deployment:
        while time.monotonic() < deadline:
            with Ledger(deployment.gateways, deployment.database, chance.random()) as ledger:
                for fault in chance.choices(faults_for(options.gateways), k=FAULTS_A_LEDGER):
                    print(time.strftime("%X"), fault.name, flush=True)
                    timing = {"lead": chance.uniform(0.2, 2.5), "hold": chance.uniform(0, 6)}
                    run_fault(fault, deployment, ledger, random.Random(chance.random()), **timing)
            ledger.verify(chance.choice(deployment.gateways))
            ledgers.append(ledger)
        with sql_alone(deployment.gateways) as reader:
            for ledger in ledgers:
                ledger.audit()
                ledger.verify(reader)
    writes, reads = sum(len(ledger.writes) for ledger in ledgers), sum(len(ledger.reads) for ledger in ledgers)
    print(f"clean: {len(ledgers) * FAULTS_A_LEDGER} faults, {writes} acknowledged writes, {reads} reads")


def measure(postgres, options):
    """Prints the pause and the share served for each fault, as a Markdown table."""
    print("| Fault | Pause | Share served |\n|---|---|---|")
    for fault in faults_for(options.gateways):
        with Deployment(postgres, options.gateways) as deployment:
            with Ledger(deployment.gateways, deployment.database) as ledger:
                effect = run_fault(fault, deployment, ledger, random.Random(0), lead=3, hold=options.seconds)
            ledger.verify(deployment.gateways[0])
        print(f"| {fault.name.replace('_', ' ')} | {effect.pause:.2f} s | {effect.share:.0%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="tests/run faults")
    commands = parser.add_subparsers(required=True)
    soaking, measuring = (commands.add_parser(run.__name__, help=run.__doc__) for run in (soak, measure))
    for command, run in [(soaking, soak), (measuring, measure)]:
        command.add_argument("--gateways", type=int, default=3)
        command.set_defaults(run=run)
    soaking.add_argument("--minutes", type=float, default=20)
    soaking.add_argument("--seed", type=int, default=random.randrange(10**6))
    measuring.add_argument("--seconds", type=float, default=10, help="how long each fault lasts")
    options = parser.parse_args()
    print(f"logs of a failed run stay in {log_folder()}")
    with Postgres() as postgres:
        options.run(postgres, options)
    shutil.rmtree(log_folder())


main()
