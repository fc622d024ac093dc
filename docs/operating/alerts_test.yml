# promtool test rules alerts_test.yml
# In each test the instance "bad" must fire the alert, and no other instance may.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="copse", instance="good"}', values: 1x30}
      - {series: 'up{job="copse", instance="bad"}', values: 0x30}
    alert_rule_test:
      - alertname: CopseReplicaDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: critical}
            exp_annotations:
              summary: The replica is not running. If it exited with 5 it is quarantined, and must stay down.

  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="copse", instance="good"}', values: 100x20 200x9}
      - {series: 'process_start_time_seconds{job="copse", instance="bad"}', values: 100+60x30}
    alert_rule_test:
      - alertname: CopseReplicaRestarting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: warning}
            exp_annotations:
              summary: The replica keeps exiting. Its log says why; a full disk is the usual cause.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_stalled{job="copse", instance="good"}', values: 0x30}
      - {series: 'copse_replica_stalled{job="copse", instance="bad"}', values: 1x30}
    alert_rule_test:
      - alertname: CopseReplicaStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: critical}
            exp_annotations:
              summary: The signer does not answer. Look at its disk.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_clock_bounded{job="copse", instance="good"}', values: 1x29 0}
      - {series: 'copse_replica_clock_bounded{job="copse", instance="bad"}', values: 0x30}
    alert_rule_test:
      - alertname: CopseNoClock
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: critical}
            exp_annotations:
              summary: The replica has no bound on its clock, and does not vote. See chronyc tracking.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_peer_reachable{job="copse", instance="good", peer="a"}', values: 1x30}
      - {series: 'copse_replica_peer_reachable{job="copse", instance="good", peer="b"}', values: 1x30}
      - {series: 'copse_replica_peer_reachable{job="copse", instance="good", peer="c"}', values: 1x30}
      - {series: 'copse_replica_peer_reachable{job="copse", instance="bad", peer="a"}', values: 1x30}
      - {series: 'copse_replica_peer_reachable{job="copse", instance="bad", peer="b"}', values: 0x30}
      - {series: 'copse_replica_peer_reachable{job="copse", instance="bad", peer="c"}', values: 0x30}
      - {series: 'copse_replica_state{job="copse", instance="bad", state="retired"}', values: 0x30}
      - {series: 'copse_replica_state{job="copse", instance="retired", state="retired"}', values: 1x30}
      - {series: 'copse_replica_peer_reachable{job="copse", instance="retired", peer="a"}', values: 0x30}
    alert_rule_test:
      - alertname: CopseNoQuorum
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: critical}
            exp_annotations:
              summary: The replica reaches fewer than two others. Either it is cut off, or the network is down.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_oldest_request_seconds{job="copse", instance="good"}', values: 1x30}
      - {series: 'copse_replica_oldest_request_seconds{job="copse", instance="bad"}', values: 0+60x30}
    alert_rule_test:
      - alertname: CopseRequestsStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: critical}
            exp_annotations:
              summary: Requests are not being decided. Fewer than three replicas vote, or their clocks disagree.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_evidence{job="copse", instance="good"}', values: 0x30}
      - {series: 'copse_replica_evidence{job="copse", instance="bad"}', values: 0x29 1}
    alert_rule_test:
      - alertname: CopseEvidence
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: critical}
            exp_annotations:
              summary: A replica has signed contradictory statements. Replace the committee.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_peer_reachable{job="copse", instance="good", peer="a"}', values: 1x25 0x4}
      - {series: 'copse_replica_peer_reachable{job="copse", instance="bad", peer="a"}', values: 0x30}
      - {series: 'copse_replica_state{job="copse", instance="bad", state="retired"}', values: 0x30}
      - {series: 'copse_replica_state{job="copse", instance="retired", state="retired"}', values: 1x30}
      - {series: 'copse_replica_peer_reachable{job="copse", instance="retired", peer="a"}', values: 0x30}
    alert_rule_test:
      - alertname: CopsePeerUnreachable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: warning, peer: a}
            exp_annotations:
              summary: Another replica is unreachable, so the committee has no fault to spare.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_state{job="copse", instance="good", state="catching-up"}', values: 0x25 1x4}
      - {series: 'copse_replica_state{job="copse", instance="bad", state="catching-up"}', values: 1x30}
    alert_rule_test:
      - alertname: CopseCatchingUp
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: warning, state: catching-up}
            exp_annotations:
              summary: The replica has not caught up with the others.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_refused_messages_total{job="copse", instance="good", peer="a"}', values: 0x27 1x2}
      - {series: 'copse_replica_refused_messages_total{job="copse", instance="bad", peer="a"}', values: 0+5x30}
    alert_rule_test:
      - alertname: CopsePeerMisbehaves
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: warning, peer: a}
            exp_annotations:
              summary: Another replica keeps sending wrong messages. The log says how they are wrong.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_view_changes_total{job="copse", instance="good", leader="a"}', values: 0x15 5x14}
      - {series: 'copse_replica_view_changes_total{job="copse", instance="bad", leader="a"}', values: 0+5x30}
    alert_rule_test:
      - alertname: CopseLeaderFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: warning, leader: a}
            exp_annotations:
              summary: One replica's views keep ending undecided. It is down, slow or without a clock.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_sync_seconds_count{job="copse", instance="good"}', values: 0+100x30}
      - {series: 'copse_replica_sync_seconds_sum{job="copse", instance="good"}', values: 0+1x30}
      - {series: 'copse_replica_sync_seconds_count{job="copse", instance="bad"}', values: 0+100x30}
      - {series: 'copse_replica_sync_seconds_sum{job="copse", instance="bad"}', values: 0+10x30}
    alert_rule_test:
      - alertname: CopseSlowDisk
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: warning}
            exp_annotations:
              summary: A sync takes over 50 ms, and nine lie on each request's path.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_rejected_total{job="copse", instance="good", cause="busy"}', values: 0x30}
      - {series: 'copse_replica_rejected_total{job="copse", instance="good", cause="stranger"}', values: 0+60x30}
      - {series: 'copse_replica_rejected_total{job="copse", instance="bad", cause="busy"}', values: 0+60x30}
      - {series: 'copse_replica_rejected_total{job="copse", instance="bad", cause="stranger"}', values: 0+60x30}
    alert_rule_test:
      - alertname: CopseOverloaded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: warning, cause: busy}
            exp_annotations:
              summary: The replica keeps turning calls away for want of room.

  - interval: 1m
    input_series:
      - {series: 'copse_replica_records{job="copse", instance="good"}', values: 700000x30}
      - {series: 'copse_replica_records{job="copse", instance="bad"}', values: 1100000x30}
    alert_rule_test:
      - alertname: CopseLargeState
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: copse, instance: bad, severity: warning}
            exp_annotations:
              summary: The policy state takes most of a gigabyte. Check the replica's memory, and who makes so many records.
