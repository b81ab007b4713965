# Prometheus rules for the troubles that the page names, and for `serve`.
groups:
  - name: stream-nb
    rules:
      # A role that has run in the last day has no process now. The alert then keeps itself going.
      - alert: StreamNBNotRunning
        expr: >
          group by (namespace, name, role)
          (max_over_time(stream_nb_process_info[1d]) or ALERTS{alertname="StreamNBNotRunning"})
          unless on (namespace, name, role) stream_nb_process_info
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.role }} of {{ $labels.name }} is running."}

      # A scorer rightly waits while its model is too small, or is catching up.
      - alert: StreamNBNoProgress
        expr: >
          stream_nb_lag > 0 and increase(stream_nb_commit_seconds_count[2m]) == 0
          unless stream_nb_model_ready == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "It has work, and commits nothing. See its log."}

      - alert: StreamNBLagGrowing
        expr: >
          deriv(stream_nb_lag[5m]) > 0
          and stream_nb_lag > 100 + 30 * rate(stream_nb_events_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "It falls behind. Start another, up to one for each partition."}

      # The lag is NaN while it cannot be measured, and only NaN differs from itself.
      - alert: StreamNBKafkaUnreadable
        expr: stream_nb_lag != stream_nb_lag or stream_nb_serve_following == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "It cannot read from Kafka. See its log."}

      # A reason's first letter starts a new series, in which increase() sees no rise.
      - alert: StreamNBDeadLetters
        expr: >
          increase(stream_nb_dead_letters_total[10m]) > 0
          or (stream_nb_dead_letters_total unless stream_nb_dead_letters_total offset 10m)
        labels: {severity: warning}
        annotations: {summary: "New dead letters: {{ $labels.reason }}. See `stream-nb redrive`."}

      - alert: StreamNBLabelsUnmatched
        expr: stream_nb_waiting_labels >= 50 and stream_nb_waiting_labels > stream_nb_waiting / 2
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Labels match no prediction. Check that they have the same ids."}

      - alert: StreamNBLabelDrift
        expr: >
          max by (namespace, name) (delta(stream_nb_drift_alerts[10m])
          * on (job, instance) group_left (name) stream_nb_process_info) > 0
        labels: {severity: warning}
        annotations: {summary: "The error of {{ $labels.name }} has risen."}

      - alert: StreamNBInputDrift
        expr: >
          max by (namespace, name, attribute) (stream_nb_input_drifting
          * on (job, instance) group_left (name) stream_nb_process_info) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Events differ from the learned ones in {{ $labels.attribute }}."}

      # With a low `threshold`, a lower accuracy is intended. Then remove this rule.
      - alert: StreamNBWorseThanMajority
        expr: >
          max by (namespace, name) ((
            (stream_nb_recent_majority_accuracy - stream_nb_recent_accuracy > 0.05
              and stream_nb_recent_graded >= 50)
            or (stream_nb_served_recent_majority_accuracy - stream_nb_served_recent_accuracy > 0.05
              and stream_nb_served_recent_graded >= 50)
          ) * on (job, instance) group_left (name) stream_nb_process_info)
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.name }} is right less often than the majority class."}

      - alert: StreamNBAnswersNotRecorded
        expr: increase(stream_nb_serve_unrecorded_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "`serve` answers, but Kafka does not confirm its predictions."}

      - alert: StreamNBServeSlow
        expr: >
          histogram_quantile(0.99, sum by (job, instance, le)
          (rate(stream_nb_serve_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One call in a hundred takes over 250 ms."}
