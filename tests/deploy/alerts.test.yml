# Run with `promtool test rules`. In each case, "a" is in trouble and "b" is not.
rule_files: [../../deploy/alerts.yml]
tests:
  - name: A role is gone, while another only lost one of its processes
    interval: 1m
    input_series:
      - {series: 'stream_nb_process_info{instance="a", name="churn", role="trainer"}', values: 1x5}
      - {series: 'stream_nb_process_info{instance="b", name="churn", role="scorer"}', values: 1x5}
      - {series: 'stream_nb_process_info{instance="c", name="churn", role="scorer"}', values: 1x30}
    alert_rule_test:
      - {alertname: StreamNBNotRunning, eval_time: 5m, exp_alerts: []}
      - alertname: StreamNBNotRunning
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, name: churn, role: trainer}
            exp_annotations: {summary: "No trainer of churn is running."}

  - name: A role stays down for days, while a namesake runs in another namespace
    interval: 1m
    input_series:
      - {series: 'stream_nb_process_info{namespace="a", name="churn", role="trainer"}', values: 1x5 _x2000 1x20}
      - {series: 'stream_nb_process_info{namespace="b", name="churn", role="trainer"}', values: 1x2030}
    alert_rule_test:
      - {alertname: StreamNBNotRunning, eval_time: 2015m, exp_alerts: []}
      - alertname: StreamNBNotRunning
        eval_time: 30h
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, name: churn, role: trainer}
            exp_annotations: {summary: "No trainer of churn is running."}

  - name: A process is stuck, while a scorer waits for its model
    interval: 1m
    input_series:
      - {series: 'stream_nb_lag{instance="a"}', values: 9x30}
      - {series: 'stream_nb_commit_seconds_count{instance="a"}', values: 0+1x10 10x20}
      - {series: 'stream_nb_lag{instance="b"}', values: 9x30}
      - {series: 'stream_nb_commit_seconds_count{instance="b"}', values: 0x30}
      - {series: 'stream_nb_model_ready{instance="b"}', values: 0x30}
    alert_rule_test:
      - {alertname: StreamNBNoProgress, eval_time: 10m, exp_alerts: []}
      - alertname: StreamNBNoProgress
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "It has work, and commits nothing. See its log."}

  - name: A lag grows, while a backlog shrinks
    interval: 1m
    input_series:
      - {series: 'stream_nb_lag{instance="a"}', values: 0+1000x30}
      - {series: 'stream_nb_events_total{instance="a"}', values: 0+600x30}
      - {series: 'stream_nb_lag{instance="b"}', values: 90000-1000x30}
      - {series: 'stream_nb_events_total{instance="b"}', values: 0+600x30}
    alert_rule_test:
      - {alertname: StreamNBLagGrowing, eval_time: 5m, exp_alerts: []}
      - alertname: StreamNBLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "It falls behind. Start another, up to one for each partition."}

  - name: The lag cannot be measured
    interval: 1m
    input_series:
      - {series: 'stream_nb_lag{instance="a"}', values: 0 0 NaN NaN NaN NaN NaN NaN}
      - {series: 'stream_nb_lag{instance="b"}', values: 0 NaN 0 0 0 0 0 0}
    alert_rule_test:
      - {alertname: StreamNBKafkaUnreadable, eval_time: 3m, exp_alerts: []}
      - alertname: StreamNBKafkaUnreadable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "It cannot read from Kafka. See its log."}

  - name: A server cannot follow the model
    interval: 1m
    input_series:
      - {series: 'stream_nb_serve_following{instance="a"}', values: 1 1 0x9}
      - {series: 'stream_nb_serve_following{instance="b"}', values: 1x11}
    alert_rule_test:
      - {alertname: StreamNBKafkaUnreadable, eval_time: 3m, exp_alerts: []}
      - alertname: StreamNBKafkaUnreadable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "It cannot read from Kafka. See its log."}

  - name: The first dead letter of a reason is noticed, and then grows old
    interval: 1m
    input_series:
      - {series: 'stream_nb_dead_letters_total{instance="a", reason="not-json"}', values: _x15 1x20}
      - {series: 'stream_nb_dead_letters_total{instance="b", reason="no-label"}', values: 5x35}
    alert_rule_test:
      - {alertname: StreamNBDeadLetters, eval_time: 30m, exp_alerts: []}
      - alertname: StreamNBDeadLetters
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: not-json}
            exp_annotations: {summary: "New dead letters: not-json. See `stream-nb redrive`."}

  - name: Most of what waits is labels
    interval: 1m
    input_series:
      - {series: 'stream_nb_waiting_labels{instance="a"}', values: 1000x30}
      - {series: 'stream_nb_waiting{instance="a"}', values: 1500x30}
      - {series: 'stream_nb_waiting_labels{instance="b"}', values: 100x30}
      - {series: 'stream_nb_waiting{instance="b"}', values: 9000x30}
    alert_rule_test:
      - {alertname: StreamNBLabelsUnmatched, eval_time: 5m, exp_alerts: []}
      - alertname: StreamNBLabelsUnmatched
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Labels match no prediction. Check that they have the same ids."}

  - name: There is a new drift alert, which old ones are not
    interval: 1m
    input_series:
      - {series: 'stream_nb_drift_alerts{instance="a"}', values: 3x15 4x15}
      - {series: 'stream_nb_process_info{instance="a", name="churn", role="trainer"}', values: 1x30}
    alert_rule_test:
      - {alertname: StreamNBLabelDrift, eval_time: 12m, exp_alerts: []}
      - alertname: StreamNBLabelDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, name: churn}
            exp_annotations: {summary: "The error of churn has risen."}

  - name: An attribute drifts
    interval: 1m
    input_series:
      - {series: 'stream_nb_input_drifting{instance="a", attribute="plan"}', values: 1x30}
      - {series: 'stream_nb_input_drifting{instance="a", attribute="age"}', values: 0x30}
      - {series: 'stream_nb_process_info{instance="a", name="churn", role="scorer"}', values: 1x30}
    alert_rule_test:
      - {alertname: StreamNBInputDrift, eval_time: 5m, exp_alerts: []}
      - alertname: StreamNBInputDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, name: churn, attribute: plan}
            exp_annotations: {summary: "Events differ from the learned ones in plan."}

  - name: Served accuracy is poor, once there are enough labels to tell
    interval: 1m
    input_series:
      - {series: 'stream_nb_served_recent_accuracy{instance="a"}', values: 0.24x40}
      - {series: 'stream_nb_served_recent_majority_accuracy{instance="a"}', values: 0.73x40}
      - {series: 'stream_nb_served_recent_graded{instance="a"}', values: 3x20 300x20}
      - {series: 'stream_nb_process_info{instance="a", name="churn", role="joiner"}', values: 1x40}
    alert_rule_test:
      - {alertname: StreamNBWorseThanMajority, eval_time: 19m, exp_alerts: []}
      - alertname: StreamNBWorseThanMajority
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, name: churn}
            exp_annotations: {summary: "churn is right less often than the majority class."}

  - name: Answers go unrecorded for minutes, and not just once
    interval: 1m
    input_series:
      - {series: 'stream_nb_serve_unrecorded_total{instance="a"}', values: 0+9x30}
      - {series: 'stream_nb_serve_unrecorded_total{instance="b"}', values: 0x7 1x20}
    alert_rule_test:
      - {alertname: StreamNBAnswersNotRecorded, eval_time: 2m, exp_alerts: []}
      - alertname: StreamNBAnswersNotRecorded
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "`serve` answers, but Kafka does not confirm its predictions."}

  - name: A tenth of the calls is slow
    interval: 1m
    input_series:
      - {series: 'stream_nb_serve_seconds_bucket{instance="a", le="0.25"}', values: 0+90x30}
      - {series: 'stream_nb_serve_seconds_bucket{instance="a", le="1.0"}', values: 0+100x30}
      - {series: 'stream_nb_serve_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x30}
      - {series: 'stream_nb_serve_seconds_bucket{instance="b", le="0.25"}', values: 0+100x30}
      - {series: 'stream_nb_serve_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: StreamNBServeSlow, eval_time: 5m, exp_alerts: []}
      - alertname: StreamNBServeSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "One call in a hundred takes over 250 ms."}
