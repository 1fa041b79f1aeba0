# Prometheus alert rules. Name this file in rule_files.
# node_exporter serves a file's last values for ever. So a disk's alerts end once its figures are
# five minutes old, and CondorIOHookSilent takes over.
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

  # A file server has one alert, however many nodes and mounts see its trouble.
  - name: condor-io-hook-shared
    rules:
      - record: path:condor_io_watched_state:max
        expr: >-
          max without (startd) (
            condor_io_watched_state{state=~"Overloaded|Stalled"}
            unless on (instance, startd) time() - condor_io_update_time_timestamp_seconds > 300
          )

      - alert: CondorFileServerStalled
        expr: >-
          count by (server) (
            max by (server, instance) (path:condor_io_watched_state:max{state="Stalled", server!=""}) == 1
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The NFS server {{ $labels.server }} does not answer {{ $value }} of the nodes."

      # A node that only overloads its own link says nothing of the server.
      - alert: CondorFileServerOverloaded
        expr: >-
          count by (server) (
            max by (server, instance) (
              avg_over_time(path:condor_io_watched_state:max{state="Overloaded", server!=""}[10m]) > 0.5
              and path:condor_io_watched_state:max
              unless on (instance, server) avg_over_time(condor_io_watched_client_queue[10m]) > 0.25
            )
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            The NFS server {{ $labels.server }} stays slow for {{ $value }} of the nodes.
            condor-io-hook pool says who loads it.

      - alert: CondorNamedPathStalled
        expr: path:condor_io_watched_state:max{state="Stalled", server=""} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.path }} on {{ $labels.instance }} serves no request."

      - alert: CondorNamedPathOverloaded
        expr: >-
          avg_over_time(path:condor_io_watched_state:max{state="Overloaded", server=""}[10m]) > 0.75
          and path:condor_io_watched_state:max
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "The disk behind {{ $labels.path }} on {{ $labels.instance }} stays overloaded."

  # The rule of "condor-io-hook pool --disks". Peers have the same model and the same stack.
  - name: condor-io-hook-peers
    rules:
      # One series for each disk with fresh figures, however many startds and directories it serves.
      - record: disk:condor_io_device_decline:max
        expr: >-
          max without (directory, startd) (
            condor_io_device_info * ignoring (device, model, stack) group_left ()
            (condor_io_device_decline >= 1 or 1 + 0 * condor_io_device_best_latency_seconds)
            unless ignoring (device, model, stack)
            time() - condor_io_update_time_timestamp_seconds > 300
          )

      # What a small read alone takes today.
      - record: disk:condor_io_read_latency_seconds:max
        expr: >-
          max without (directory, startd) (
            condor_io_device_info * ignoring (device, model, stack) group_left ()
            (condor_io_device_best_latency_seconds > 0)
            * ignoring (device, model, stack) group_left ()
            (condor_io_device_decline >= 1 or 1 + 0 * condor_io_device_best_latency_seconds)
            unless ignoring (device, model, stack)
            time() - condor_io_update_time_timestamp_seconds > 300
          )

      - record: model:condor_io_read_latency_seconds:median
        expr: >-
          quantile by (model, stack) (0.5, disk:condor_io_read_latency_seconds:max{model!=""})
          and count by (model, stack) (disk:condor_io_read_latency_seconds:max) >= 5

      - record: disk:condor_io_times_usual:ratio
        expr: >-
          disk:condor_io_read_latency_seconds:max
          / on (model, stack) group_left () model:condor_io_read_latency_seconds:median

      # Half of the disks are within a factor of the usual. This is its fourth power, or 1.5.
      - record: model:condor_io_slow_above:ratio
        expr: >-
          clamp_min(
            quantile by (model, stack) (0.5, exp(abs(ln(disk:condor_io_times_usual:ratio)))) ^ 4,
            1.5
          )

      - alert: CondorScratchDiskSlowerThanPeers
        expr: >-
          disk:condor_io_times_usual:ratio
          > on (model, stack) group_left () model:condor_io_slow_above:ratio
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.device }} on {{ $labels.instance }} takes {{ printf "%.1f" $value }} times
            as long as is usual for {{ $labels.model }}.

      - alert: CondorScratchDiskDeclined
        expr: disk:condor_io_device_decline:max >= 1.5
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.device }} on {{ $labels.instance }} takes {{ printf "%.1f" $value }} times
            as long as it once did.
