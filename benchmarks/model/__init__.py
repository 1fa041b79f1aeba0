"""A pool in a closed loop: jobs with a fixed amount of work, modelled disks, and our policy.

The real monitor decides, the real writer prints its ads, and HTCondor's library evaluates the
shipped START. Nothing here knows how admission works. The intervals are HTCondor's defaults, and
time passes in whole seconds. benchmarks/queues.py and benchmarks/workflows.py run it.
"""
