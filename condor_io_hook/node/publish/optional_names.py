"""The attributes of the parts that a hook may not have loaded.

The startd keeps what an earlier hook has published, so a new hook unsets all that it leaves out.
A test compares this with those parts' tables.
"""

OPTIONAL = """
    SharedIOPS1 SharedIOPS5 SharedIOPS15 SharedIOPSMetadata1 SharedIOPSMetadata5
    SharedIOPSMetadata15
    SharedIOBandwidth1 SharedIOBandwidth5 SharedIOBandwidth15 SharedIOLatency1 SharedIOLatency5
    SharedIOLatency15 SharedIOState SharedIOReason SharedIOTroubledPaths SharedIOStalledPath
    SharedIOServers
    ExecuteIOEnforcing ExecuteIOPausedUntil ExecuteIORefusal ExecuteIOExempt ExecuteIOExemptJobs
    ExecuteIORoom ExecuteIOSum ExecuteIOJobCeiling ExecuteIOHeavyJobs ExecuteIOStartLimit
    ExecuteIOUntriedJobs ExecuteIOCountedUntil ExecuteIOHeavyUsers ExecuteIOLightUsers
    ExecuteIOHeavyKeys ExecuteIOEvictedUsers ExecuteIOVictim ExecuteIOThrottled
""".split()  # noqa: SIM905
