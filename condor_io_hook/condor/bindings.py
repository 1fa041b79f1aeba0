"""HTCondor's Python bindings under either spelling. They cost 19 MiB: not for the resident hook."""

try:
    import classad2 as classad
    import htcondor2 as htcondor
except ImportError:  # before 23.x had htcondor2
    import classad  # type: ignore[no-redef,unused-ignore]
    import htcondor  # type: ignore[no-redef,unused-ignore]

__all__ = ["classad", "htcondor"]
