"""Latency and throughput on your own hardware and sequences: `rfold-fast bench`."""
