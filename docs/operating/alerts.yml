# Alerts for Copse replicas that are scraped as the job "copse". Each needs only one
# replica's metrics, since an operator may see no other.
groups:
  - name: copse
    rules:
      - alert: CopseReplicaDown
        expr: up{job="copse"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The replica is not running. If it exited with 5 it is quarantined, and must stay down.

      - alert: CopseReplicaRestarting
        expr: changes(process_start_time_seconds{job="copse"}[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The replica keeps exiting. Its log says why; a full disk is the usual cause.

      - alert: CopseReplicaStalled
        expr: copse_replica_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The signer does not answer. Look at its disk.

      - alert: CopseNoClock
        expr: copse_replica_clock_bounded == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The replica has no bound on its clock, and does not vote. See chronyc tracking.

      - alert: CopseNoQuorum
        expr: sum without (peer) (copse_replica_peer_reachable) < 2 unless on (job, instance) copse_replica_state{state="retired"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The replica reaches fewer than two others. Either it is cut off, or the network is down.

      - alert: CopseRequestsStuck
        expr: copse_replica_oldest_request_seconds > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Requests are not being decided. Fewer than three replicas vote, or their clocks disagree.

      - alert: CopseEvidence
        expr: copse_replica_evidence > 0
        labels: {severity: critical}
        annotations:
          summary: A replica has signed contradictory statements. Replace the committee.

      - alert: CopsePeerUnreachable
        expr: copse_replica_peer_reachable == 0 unless on (job, instance) copse_replica_state{state="retired"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Another replica is unreachable, so the committee has no fault to spare.

      - alert: CopseCatchingUp
        expr: copse_replica_state{state="catching-up"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The replica has not caught up with the others.

      - alert: CopsePeerMisbehaves
        expr: rate(copse_replica_refused_messages_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Another replica keeps sending wrong messages. The log says how they are wrong.

      - alert: CopseLeaderFailing
        expr: increase(copse_replica_view_changes_total[10m]) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One replica's views keep ending undecided. It is down, slow or without a clock.

      - alert: CopseSlowDisk
        expr: rate(copse_replica_sync_seconds_sum[5m]) / rate(copse_replica_sync_seconds_count[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A sync takes over 50 ms, and nine lie on each request's path.

      - alert: CopseOverloaded
        expr: rate(copse_replica_rejected_total{cause="busy"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The replica keeps turning calls away for want of room.

      - alert: CopseLargeState
        expr: copse_replica_records > 1e6
        labels: {severity: warning}
        annotations:
          summary: The policy state takes most of a gigabyte. Check the replica's memory, and who makes so many records.
