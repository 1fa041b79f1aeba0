"""Stored files as a test lays them out, and what their owners say of them."""

from pathlib import Path


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)


def said(file):
    return file.trouble.text if file.trouble else ""
