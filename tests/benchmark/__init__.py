"""The benchmark: `tests/run benchmark --help`. docs/benchmark.md describes the method."""
