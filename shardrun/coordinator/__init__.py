"""Runs a job: hands out tasks, retries them, and shows progress. Start at `run.py`."""
