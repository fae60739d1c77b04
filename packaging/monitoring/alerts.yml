# Prometheus alert rules for Brisk's metrics-port. They expect the scrape job to be named "brisk".
groups:
  - name: brisk
    rules:
      - alert: BriskDown
        expr: up{job="brisk"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: BriskStalls
        expr: rate(redis_stalls_seconds_total{job="brisk"}[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps stalling ({{ $labels.cause }}). See LATENCY STALLS."
      - alert: BriskWorkerSaturated
        expr: rate(redis_worker_busy_seconds_total{job="brisk"}[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} is seldom idle."
      - alert: BriskHotKey
        expr: >-
          redis_hottest_key_qps{job="brisk"} > 10000 and
          redis_hottest_key_qps > 0.25 * rate(redis_commands_processed_total[1m])
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "One key has a quarter of the commands of {{ $labels.instance }}. See HOTKEYS GET."
      - alert: BriskBigKey
        expr: redis_biggest_key_bytes{job="brisk"} > 256 * 1024 * 1024
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A key of {{ $labels.instance }} takes {{ $value | humanize1024 }}B. See MEMORY TOP."
      - alert: BriskMemoryNearlyFull
        expr: >-
          redis_memory_used_bytes{job="brisk"} / (redis_memory_max_bytes > 0) > 0.9
          unless rate(redis_evicted_keys_total[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near maxmemory and evicts nothing. See MEMORY PREFIXES."
      - alert: BriskOutOfMemory
        expr: rate(redis_errors_total{job="brisk", err="OOM"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes for lack of memory. See MEMORY TOP."
      - alert: BriskRefusesConnections
        expr: rate(redis_rejected_connections_total{job="brisk"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns clients away. See maxclients and CLIENT LIST."
      - alert: BriskCannotPersist
        expr: >-
          redis_rdb_last_bgsave_status{job="brisk"} == 0 or
          redis_aof_last_write_status{job="brisk"} == 0 or
          redis_aof_last_bgrewrite_status{job="brisk"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has failed to write to its disk. See its log."
      - alert: BriskReplicaDisconnected
        expr: redis_master_link_up{job="brisk"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost its primary, {{ $labels.master_host }}."
      - alert: BriskReplicaLags
        expr: redis_connected_slave_lag_seconds{job="brisk", slave_state="online"} > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.slave_ip }} of {{ $labels.instance }} is not keeping up."
      - alert: BriskClusterDown
        expr: redis_cluster_state{job="brisk"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} finds its cluster down. See CLUSTER INFO."
      - alert: BriskClusterNodeFailed
        expr: redis_cluster_nodes_fail{job="brisk"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} knows of {{ $value }} failed nodes. See CLUSTER NODES."
