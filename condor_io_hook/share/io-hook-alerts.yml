# Prometheus alert rules. Name this file in rule_files.
groups:
  - name: condor-io-hook
    rules:
      - alert: CondorScratchDiskStalled
        expr: condor_io_state{state="Stalled"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The disk behind {{ $labels.directory }} on {{ $labels.instance }} serves no request."

      # A disk that has become slow also reads Overloaded, and has the next alert.
      - alert: CondorScratchDiskOverloaded
        expr: >-
          avg_over_time(condor_io_state{state="Overloaded"}[10m]) > 0.75
          unless ignoring (state) condor_io_disk_slow == 1
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "The disk behind {{ $labels.directory }} on {{ $labels.instance }} stays overloaded."

      - alert: CondorScratchDiskSlow
        expr: avg_over_time(condor_io_disk_slow[10m]) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The disk behind {{ $labels.directory }} on {{ $labels.instance }} has become slow."

      # The hook does not run, or nothing renews node_exporter's file any more.
      - alert: CondorIOHookSilent
        expr: >-
          condor_io_hook_up == 0
          or on (instance) time() - max by (instance, job) (condor_io_update_time_timestamp_seconds) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "condor-io-hook on {{ $labels.instance }} is silent, so no defence acts there."
