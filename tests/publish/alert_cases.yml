# For promtool test rules. A check without exp_alerts expects the alert to stay quiet.
rule_files:
  - ../../condor_io_hook/share/io-hook-alerts.yml
evaluation_interval: 1m
tests:
  - name: a stall of one minute, and one that lasts
    interval: 1m
    input_series:
      - series: 'condor_io_state{instance="n1", directory="/e", state="Stalled"}'
        values: 0 1 0x5 1x10
    alert_rule_test:
      - eval_time: 2m
        alertname: CondorScratchDiskStalled
      - eval_time: 12m
        alertname: CondorScratchDiskStalled
        exp_alerts:
          - exp_labels: {instance: n1, directory: /e, state: Stalled, severity: critical}
            exp_annotations:
              summary: The disk behind /e on n1 serves no request.
  - name: an overload of ten minutes, and one that lasts through a dip
    interval: 1m
    input_series:
      - series: 'condor_io_state{instance="n1", directory="/e", state="Overloaded"}'
        values: 0x10 1x9 0x19 1x15 0 1x30
      - series: 'condor_io_disk_slow{instance="n1", directory="/e"}'
        values: 0x90
    alert_rule_test:
      - eval_time: 20m
        alertname: CondorScratchDiskOverloaded
      - eval_time: 38m
        alertname: CondorScratchDiskOverloaded
      - eval_time: 72m
        alertname: CondorScratchDiskOverloaded
        exp_alerts:
          - exp_labels: {instance: n1, directory: /e, state: Overloaded, severity: warning}
            exp_annotations:
              summary: The disk behind /e on n1 stays overloaded.
      - eval_time: 72m
        alertname: CondorScratchDiskSlow
  - name: a disk that has become slow is not also called overloaded
    interval: 1m
    input_series:
      - series: 'condor_io_state{instance="n1", directory="/e", state="Overloaded"}'
        values: 1x60
      - series: 'condor_io_disk_slow{instance="n1", directory="/e"}'
        values: 1x60
    alert_rule_test:
      - eval_time: 5m
        alertname: CondorScratchDiskSlow
      - eval_time: 40m
        alertname: CondorScratchDiskSlow
        exp_alerts:
          - exp_labels: {instance: n1, directory: /e, severity: warning}
            exp_annotations:
              summary: The disk behind /e on n1 has become slow.
      - eval_time: 40m
        alertname: CondorScratchDiskOverloaded
  - name: a hook that restarts, and one that stays away
    interval: 1m
    input_series:
      - series: 'condor_io_hook_up{instance="n1"}'
        values: 1x5 0 0 1x20 0x20
      - series: 'condor_io_update_time_timestamp_seconds{instance="n1", directory="/e"}'
        values: 0+60x50
    alert_rule_test:
      - eval_time: 7m
        alertname: CondorIOHookSilent
      - eval_time: 25m
        alertname: CondorIOHookSilent
      - eval_time: 45m
        alertname: CondorIOHookSilent
        exp_alerts:
          - exp_labels: {instance: n1, severity: warning}
            exp_annotations:
              summary: condor-io-hook on n1 is silent, so no defence acts there.
  - name: a file that nothing renews
    interval: 1m
    input_series:
      - series: 'condor_io_hook_up{instance="n1"}'
        values: 1x40
      - series: 'condor_io_update_time_timestamp_seconds{instance="n1", directory="/e"}'
        values: 0+60x10 600x30
    alert_rule_test:
      - eval_time: 14m
        alertname: CondorIOHookSilent
      - eval_time: 30m
        alertname: CondorIOHookSilent
        exp_alerts:
          - exp_labels: {instance: n1, severity: warning}
            exp_annotations:
              summary: condor-io-hook on n1 is silent, so no defence acts there.
  - name: a file that nothing renews ends the disk's alerts, whatever it said last
    interval: 1m
    input_series:
      - series: 'condor_io_state{instance="n1", directory="/e", state="Stalled"}'
        values: 1x60
      - series: 'condor_io_state{instance="n1", directory="/f", state="Overloaded"}'
        values: 1x60
      - series: 'condor_io_disk_slow{instance="n1", directory="/e"}'
        values: 1x60
      - series: 'condor_io_update_time_timestamp_seconds{instance="n1", directory="/e"}'
        values: 0+60x30 1800x30
      - series: 'condor_io_update_time_timestamp_seconds{instance="n1", directory="/f"}'
        values: 0+60x30 1800x30
    alert_rule_test:
      - eval_time: 30m
        alertname: CondorScratchDiskStalled
        exp_alerts:
          - exp_labels: {instance: n1, directory: /e, state: Stalled, severity: critical}
            exp_annotations:
              summary: The disk behind /e on n1 serves no request.
      - eval_time: 30m
        alertname: CondorScratchDiskOverloaded
        exp_alerts:
          - exp_labels: {instance: n1, directory: /f, state: Overloaded, severity: warning}
            exp_annotations:
              summary: The disk behind /f on n1 stays overloaded.
      - eval_time: 30m
        alertname: CondorScratchDiskSlow
        exp_alerts:
          - exp_labels: {instance: n1, directory: /e, severity: warning}
            exp_annotations:
              summary: The disk behind /e on n1 has become slow.
      - eval_time: 37m
        alertname: CondorScratchDiskStalled
      - eval_time: 37m
        alertname: CondorScratchDiskOverloaded
      - eval_time: 37m
        alertname: CondorScratchDiskSlow
  - name: one startd's stale file is not hidden by another's, and hides none of its alerts
    interval: 1m
    input_series:
      - series: 'condor_io_hook_up{instance="n1"}'
        values: 1x60
      - series: 'condor_io_state{instance="n1", directory="/e", state="Overloaded"}'
        values: 1x60
      - series: 'condor_io_update_time_timestamp_seconds{instance="n1", directory="/e"}'
        values: 0+60x60
      - series: 'condor_io_hook_up{instance="n1", startd="SPARE"}'
        values: 1x60
      - series: 'condor_io_disk_slow{instance="n1", startd="SPARE", directory="/e"}'
        values: 1x60
      - series: 'condor_io_update_time_timestamp_seconds{instance="n1", startd="SPARE", directory="/e"}'
        values: 0x60
    alert_rule_test:
      - eval_time: 40m
        alertname: CondorIOHookSilent
        exp_alerts:
          - exp_labels: {instance: n1, startd: SPARE, severity: warning}
            exp_annotations:
              summary: condor-io-hook on n1 (startd SPARE) is silent, so no defence acts there.
      - eval_time: 40m
        alertname: CondorScratchDiskOverloaded
        exp_alerts:
          - exp_labels: {instance: n1, directory: /e, state: Overloaded, severity: warning}
            exp_annotations:
              summary: The disk behind /e on n1 stays overloaded.
  - name: a disk that was always slow, and one that has declined, among sound ones
    interval: 1m
    input_series:
      - {series: 'condor_io_device_info{instance="n1", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n1", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n2", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n2", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n3", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n3", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n4", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n4", directory="/e"}', values: 0.0059x70}
      - {series: 'condor_io_device_info{instance="n5", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n5", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_decline{instance="n5", directory="/e"}', values: 2.5x70}
      - {series: 'condor_io_device_info{instance="n6", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n6", directory="/e"}', values: 0.008x70}
      - {series: 'condor_io_device_info{instance="n6", directory="/e", startd="SPARE", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n6", directory="/e", startd="SPARE"}', values: 0.008x70}
      - {series: 'condor_io_device_info{instance="n7", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n7", directory="/e"}', values: 0.0039x70}
      - {series: 'condor_io_device_info{instance="n8", directory="/e", device="sda", model="M", stack="lvm on 1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n8", directory="/e"}', values: 0.009x70}
    alert_rule_test:
      - eval_time: 30m
        alertname: CondorScratchDiskSlowerThanPeers
      - eval_time: 65m
        alertname: CondorScratchDiskSlowerThanPeers
        exp_alerts:
          - exp_labels: {instance: n5, device: sda, model: M, stack: 1 disk, severity: warning}
            exp_annotations:
              summary: sda on n5 takes 2.5 times as long as is usual for M.
          - exp_labels: {instance: n6, device: sda, model: M, stack: 1 disk, severity: warning}
            exp_annotations:
              summary: sda on n6 takes 2.0 times as long as is usual for M.
      - eval_time: 65m
        alertname: CondorScratchDiskDeclined
        exp_alerts:
          - exp_labels: {instance: n5, device: sda, model: M, stack: 1 disk, severity: warning}
            exp_annotations:
              summary: sda on n5 takes 2.5 times as long as it once did.
  - name: a second directory, an unknown disk and a stale one do not make four peers five
    interval: 1m
    input_series:
      - {series: 'condor_io_device_info{instance="n1", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n1", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n2", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n2", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n3", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n3", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n4", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n4", directory="/e"}', values: 0.009x70}
      - {series: 'condor_io_device_info{instance="n1", directory="/f", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n1", directory="/f"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n5", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_info{instance="n6", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n6", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_decline{instance="n6", directory="/e"}', values: 3x70}
      - {series: 'condor_io_update_time_timestamp_seconds{instance="n6", directory="/e"}', values: 0x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: CondorScratchDiskSlowerThanPeers
      - eval_time: 65m
        alertname: CondorScratchDiskDeclined
  - name: a model whose disks spread widely
    interval: 1m
    input_series:
      - {series: 'condor_io_device_info{instance="n1", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n1", directory="/e"}', values: 0.002x70}
      - {series: 'condor_io_device_info{instance="n2", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n2", directory="/e"}', values: 0.003x70}
      - {series: 'condor_io_device_info{instance="n3", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n3", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n4", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n4", directory="/e"}', values: 0.006x70}
      - {series: 'condor_io_device_info{instance="n5", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n5", directory="/e"}', values: 0.009x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: CondorScratchDiskSlowerThanPeers
  - name: disks without a model are no peers, and a decline needs none, but must last
    interval: 1m
    input_series:
      - {series: 'condor_io_device_info{instance="n1", directory="/e", device="sda", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n1", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n2", directory="/e", device="sda", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n2", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n3", directory="/e", device="sda", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n3", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n4", directory="/e", device="sda", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n4", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_info{instance="n5", directory="/e", device="sda", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n5", directory="/e"}', values: 0.009x70}
      - {series: 'condor_io_device_info{instance="n6", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n6", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_decline{instance="n6", directory="/e"}', values: 1.5x70}
      - {series: 'condor_io_device_info{instance="n7", directory="/e", device="sda", model="M", stack="1 disk"}', values: 1x70}
      - {series: 'condor_io_device_best_latency_seconds{instance="n7", directory="/e"}', values: 0.004x70}
      - {series: 'condor_io_device_decline{instance="n7", directory="/e"}', values: 2x20 stale}
    alert_rule_test:
      - eval_time: 65m
        alertname: CondorScratchDiskSlowerThanPeers
      - eval_time: 65m
        alertname: CondorScratchDiskDeclined
        exp_alerts:
          - exp_labels: {instance: n6, device: sda, model: M, stack: 1 disk, severity: warning}
            exp_annotations:
              summary: sda on n6 takes 1.5 times as long as it once did.
  - name: a file server has one alert, in which a stale node and a node's own queue do not count
    interval: 1m
    input_series:
      - series: 'condor_io_watched_state{instance="n1", server="fs1", path="/a", state="Overloaded"}'
        values: 1x30 0x30
      - series: 'condor_io_watched_state{instance="n1", server="fs1", path="/b", state="Overloaded"}'
        values: 1x30 0x30
      - series: 'condor_io_watched_state{instance="n2", server="fs1", path="/a", state="Overloaded"}'
        values: 1x30 0x30
      - series: 'condor_io_watched_state{instance="own", server="fs1", path="/a", state="Overloaded"}'
        values: 1x60
      - series: 'condor_io_watched_client_queue{instance="own", server="fs1", path="/a"}'
        values: 1x60
      - series: 'condor_io_watched_state{instance="n1", server="fs2", path="/c", state="Stalled"}'
        values: 0x10 1x50
      - series: 'condor_io_watched_state{instance="stale", server="fs2", path="/c", state="Stalled"}'
        values: 0x10 1x50
      - series: 'condor_io_update_time_timestamp_seconds{instance="stale", directory="/e"}'
        values: 0x60
    alert_rule_test:
      - eval_time: 5m
        alertname: CondorFileServerOverloaded
      - eval_time: 20m
        alertname: CondorFileServerOverloaded
        exp_alerts:
          - exp_labels: {server: fs1, severity: warning}
            exp_annotations:
              summary: The NFS server fs1 stays slow for 2 of the nodes. condor-io-hook pool says who loads it.
      - eval_time: 50m
        alertname: CondorFileServerOverloaded
      - eval_time: 12m
        alertname: CondorFileServerStalled
      - eval_time: 20m
        alertname: CondorFileServerStalled
        exp_alerts:
          - exp_labels: {server: fs2, severity: critical}
            exp_annotations:
              summary: The NFS server fs2 does not answer 1 of the nodes.
      - eval_time: 20m
        alertname: CondorNamedPathStalled
      - eval_time: 29m
        alertname: CondorNamedPathOverloaded
  - name: named paths that are not on NFS
    interval: 1m
    input_series:
      - series: 'condor_io_watched_state{instance="n1", path="/cvmfs/sw", state="Stalled"}'
        values: 1x40
      - series: 'condor_io_watched_state{instance="n1", path="/big", state="Overloaded"}'
        values: 1x40
    alert_rule_test:
      - eval_time: 30m
        alertname: CondorNamedPathStalled
        exp_alerts:
          - exp_labels: {instance: n1, path: /cvmfs/sw, state: Stalled, severity: critical}
            exp_annotations:
              summary: /cvmfs/sw on n1 serves no request.
      - eval_time: 30m
        alertname: CondorNamedPathOverloaded
        exp_alerts:
          - exp_labels: {instance: n1, path: /big, state: Overloaded, severity: warning}
            exp_annotations:
              summary: The disk behind /big on n1 stays overloaded.
      - eval_time: 30m
        alertname: CondorFileServerStalled
