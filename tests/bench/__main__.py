"""Runs the benchmarks named on the command line, or all of them, in sequence."""

import subprocess
import sys

TOPICS = "relay scale page http servers adapt reference history dashboard details commands"

for topic in sys.argv[1:] or TOPICS.split():
    print(f"\n== {topic}", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.bench.{topic}"], check=True)
