# Prometheus alert rules. Name this file in rule_files.
# node_exporter serves a file's last values for ever. So a disk's alerts end once its figures are
# five minutes old, and the last alert takes over.
groups:
  - name: condor-io-hook
    rules:
      - alert: CondorScratchDiskStalled
        expr: >-
          condor_io_state{state="Stalled"} == 1
          unless ignoring (state) time() - condor_io_update_time_timestamp_seconds > 300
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
          unless ignoring (state) time() - condor_io_update_time_timestamp_seconds > 300
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "The disk behind {{ $labels.directory }} on {{ $labels.instance }} stays overloaded."

      - alert: CondorScratchDiskSlow
        expr: >-
          avg_over_time(condor_io_disk_slow[10m]) > 0.5
          unless time() - condor_io_update_time_timestamp_seconds > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The disk behind {{ $labels.directory }} on {{ $labels.instance }} has become slow."

      # The hook does not run, or nothing renews node_exporter's file any more.
      - alert: CondorIOHookSilent
        expr: >-
          condor_io_hook_up == 0
          or time() - max without (directory) (condor_io_update_time_timestamp_seconds) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            condor-io-hook on {{ $labels.instance }}{{ with $labels.startd }} (startd {{ . }}){{ end }}
            is silent, so no defence acts there.
