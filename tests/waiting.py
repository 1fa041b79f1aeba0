"""Calling what may block for ever."""

import threading


def without_hanging(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()), daemon=True)
    thread.start()
    thread.join(30)
    return results.pop()
