"""Races svmcore against its peers. Run `python -m benchmarks.race --help`."""
