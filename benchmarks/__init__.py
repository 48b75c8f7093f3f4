"""Benchmarks of Pilum beside its peers; `python -m benchmarks --help` lists them."""
